"""Costly requests, on every route in the application's own table."""

import pytest
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from audition.gateway.console import form
from tests.support import costly_requests as costly
from tests.support.browser import Visitor

OVER = costly.OVER_A_LIMIT | costly.FORMS_OVER_A_LIMIT
WITHIN = costly.within_the_limits(20_000)


@pytest.fixture
def gateway(start_gateway):
    return start_gateway(requests_per_minute=10**6)


@pytest.fixture
def send(gateway):
    """As an admin with a key and a cookie, whom no route turns away unread."""
    key = gateway.key("root", "admin")
    with Visitor(gateway, key) as visitor:

        def send(method, path, content_type=costly.JSON, body=None, **headers):
            headers |= {"Authorization": f"Bearer {key}", "Content-Type": content_type}
            url = gateway.url + path
            answer = visitor.request(method, url, data=body, headers=headers, allow_redirects=False)
            if path.endswith("/sign-out"):
                visitor.call("POST", "/sign-in", 303, data={"key": key})
            return answer

        yield send


def test_every_route_refuses_what_is_over_a_limit_unparsed(gateway, send):
    routes = costly.routes_of(gateway.app)
    assert {("POST", "/v1/chat/completions"), ("POST", "/console/sign-in")} < set(routes)
    for method, path in routes:
        for name, (content_type, body, status) in OVER.items():
            assert send(method, path, content_type, body).status_code == status, (path, name)
        assert send(method, path + "?" + "id=&" * 1001).status_code == 413, path
        assert send(method, path, Cookie="a;" * 32_001).status_code == 413, path


def test_no_body_takes_twenty_times_the_memory_of_a_flat_string(gateway, send):
    def check(method, path, name, content_type, body):
        answer, taken = costly.allocated(send, method, path, content_type, body)
        flat = costly.flat(content_type, len(body))
        assert answer.status_code < 500, (path, name)
        assert taken < 20 * costly.allocated(send, method, path, content_type, flat)[1], (
            path,
            name,
        )

    for name, (content_type, body, _) in OVER.items():
        check("POST", "/v1/chat/completions", name, content_type, body)
    for method, path in costly.routes_of(gateway.app):
        if method != "GET":
            send(method, path, costly.JSON, b"{}")  # what a route loads once is no body's cost
            for name, (content_type, body) in WITHIN.items():
                check(method, path, name, content_type, body)


def test_every_list_in_a_body_stops_at_its_first_bad_item(gateway):
    def lists_in(schema):
        if isinstance(schema, dict):
            if schema.get("type") in ("list", "tuple", "set", "frozenset"):
                yield schema
            schema = list(schema.values())
        for inner in schema if isinstance(schema, list | tuple) else ():
            yield from lists_in(inner)

    routes = [route for route in gateway.app.routes if isinstance(route, APIRoute)]
    bodies = [
        each.field_info.annotation for route in routes for each in route.dependant.body_params
    ]
    found = [each for body in bodies for each in lists_in(TypeAdapter(body).core_schema)]
    assert len(found) >= 3
    assert [each for each in found if not each.get("fail_fast")] == []


def test_the_largest_valid_requests_pass(gateway, send, admit, predictor):
    id_ = admit("model", "ada")
    text = '[{"a": "\\"}, &%;' * 20_000  # inside a string, none of it counts
    parts = [{"type": "text", "text": "Hi"}] * 12
    ignored = {"logit_bias": costly.keys(1024)}
    for messages in ([text], [parts] * 400, [parts[:1] * 6000]):
        said = [{"role": "user", "name": "Tom", "content": content} for content in messages]
        body = costly.encoded({"model": id_, "messages": said, **ignored})
        assert send("POST", "/v1/chat/completions", costly.JSON, body).status_code == 200
    longest = {"formatter": "custom", "formatter.memory_template": "{memory}" + "語&%" * 1300}
    page = Visitor(gateway, gateway.key("ada")).call(
        "POST", "/submit/prompt", 200, data=form.blank() | longest
    )
    assert page.text.count("語") == 1300


def test_a_longer_history_is_given_room_for_its_values(start_gateway):
    body = {"chat_history": [costly.TURN] * 10_000}
    answer = start_gateway().call("ada", "POST", "/api/v1/battles", 413, json=body)
    assert answer.json()["error"]["message"] == "The request has over 20,000 JSON values."
    roomy = start_gateway(max_history=10_000)
    assert "JSON values" not in roomy.call("bob", "POST", "/api/v1/battles", 400, json=body).text
