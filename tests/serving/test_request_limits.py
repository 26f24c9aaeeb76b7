"""Costly requests, on every route in the predictor's own table."""

import pytest
from starlette.testclient import TestClient

from audition.serving.app import create_app
from audition.serving.config import PredictorConfig
from audition.serving.predictor import load_predictor
from tests.support import costly_requests as costly


@pytest.fixture
def client(zoo):
    params = {"max_output_tokens": 2, "best_of": 1}
    config = PredictorConfig(model=str(zoo / "model-artifact"), generation_params=params)
    with TestClient(create_app("model", load_predictor(config), managed=True)) as client:
        yield client


def send(client, method, path, content_type, body):
    return client.request(method, path, content=body, headers={"Content-Type": content_type})


def test_every_route_refuses_what_is_over_a_limit_as_the_callers_fault(client):
    routes = costly.routes_of(client.app)
    assert ("POST", "/v1/models/model:predict") in routes
    for method, path in routes:
        for name, (content_type, body, status) in costly.OVER_A_LIMIT.items():
            answer = send(client, method, path, content_type, body)
            assert (answer.status_code, answer.json()["fault"]) == (status, "submitter"), name


def test_no_body_takes_twenty_times_the_memory_of_a_flat_string(client):
    bodies = costly.OVER_A_LIMIT | costly.within_the_limits(40_000)
    for method, path in costly.routes_of(client.app):
        for name, (_, body, *_) in bodies.items() if method != "GET" else ():
            answer, taken = costly.allocated(send, client, method, path, costly.JSON, body)
            flat = costly.flat(costly.JSON, len(body))
            _, usual = costly.allocated(send, client, method, path, costly.JSON, flat)
            assert answer.status_code in (400, 413), (path, name)
            assert taken < 20 * usual, (path, name)


def test_the_longest_chat_passes_even_when_curl_calls_it_a_form(client):
    chat = {"memory": "&%" * 2000, "chat_history": [costly.TURN] * 13_000}
    body = costly.encoded({"instances": [chat]})
    assert send(client, "POST", "/v1/models/model:predict", costly.FORM, body).status_code == 200
