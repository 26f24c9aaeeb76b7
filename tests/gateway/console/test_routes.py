"""Every route of the console, as everyone who might call it and from everywhere."""

import itertools

import pytest

from audition.gateway import console
from audition.gateway.console import form
from audition.registry import keys
from tests.support.arena import ArenaBuilder
from tests.support.browser import Visitor
from tests.support.endpoint import KEY, admit_endpoint

SIGNED_IN = {"voter", "rival", "owner", "admin"}
ANYONE = SIGNED_IN | {"no cookie", "revoked", "bearer"}
DEVELOPERS = {"rival", "owner", "admin"}
OWNER = {"owner", "admin"}

ONE = "/console/submissions/{submission_id}"
FORM = {"data": form.blank() | {"model_repo": "tiny/llama"}}
ADMIN_PAGES = (
    *("", "/people", "/people/invite", "/people/key?name=voter", "/voters", "/flags"),
    *("/baseline", "/capacity", "/erase", "/audit", "/downloads"),
    *(f"/downloads/{file}" for file in ("votes", "preferences", "rulings")),
)
OPENED = {"opened": "2999-01-01T00:00Z"}
ADMIN_FORMS = {
    "/people/invite": OPENED | {"names": "new"},
    "/people/link?name=new": OPENED,
    "/people/expiry?name=new": {"expires": "1d"},
    "/people/revoke?name=new": {},
    "/voters": {"name": "voter", "excluded": "false"},
    "/voters/find": {"backend": "shop", "user": "zed"},
    "/flags": {"unsafe": "true"},  # with a flagged reply's id
    "/baseline/pin": {"submission_id": "a-left_v1"},
    "/baseline/unpin": {},
    "/erase": {"backend": "shop", "name": "zed", "confirmed": "true"},
}
TRAININGS, TRAINING = "/console/admin/trainings", "/console/admin/trainings/{training_id}"
# Whoever is let in is told that the training has made none.
NEED_A_MODEL = f"POST {TRAINING}/enter", f"GET {TRAINING}/files/{{name}}"
# Who is let in, and what is sent. The submission is an admitted one of the owner's.
ROUTES = {
    "GET /": (ANYONE, {}),
    "GET /console": (SIGNED_IN, {}),
    "GET /console/sign-in": (ANYONE, {}),
    "GET /console/submit": (DEVELOPERS, {}),
    "GET /console/submit?from={submission_id}": (OWNER, {}),
    **{f"POST /console/submit{part}": (DEVELOPERS, FORM) for part in ("", "/prompt", "/preflight")},
    "GET /console/submit/adapter": (DEVELOPERS, {}),
    "GET /console/submit/adapter?from={submission_id}": (OWNER, {}),
    "GET /console/submit/blend": (DEVELOPERS, {}),
    "GET /console/submit/blend?from={submission_id}": (OWNER, {}),
    "POST /console/submit/blend": (DEVELOPERS, {}),  # of two of the caller's own
    "POST /console/submit/blend/preflight": (DEVELOPERS, {}),
    "GET /console/submit/endpoint": (DEVELOPERS, {}),
    "GET /console/submit/endpoint?from={submission_id}": (OWNER, {}),
    "POST /console/submit/endpoint": (DEVELOPERS, {}),  # with a listed server
    f"POST {ONE}/key": (OWNER, {"data": {"key": KEY}}),  # of an endpoint of the owner's
    "GET /console/submissions": (DEVELOPERS, {}),
    "GET /console/compare?id=a-spare_v1&id={submission_id}": (OWNER, {}),
    f"GET {ONE}": (OWNER, {}),
    f"GET {ONE}/preferences": (OWNER, {}),
    f"POST {ONE}/deactivate": (OWNER, {}),
    f"POST {ONE}/redeploy": (OWNER, {}),
    f"POST {ONE}/evaluate": (OWNER, {}),
    f"POST {ONE}/teardown": (OWNER, {}),
    "GET /console/arena": (SIGNED_IN, {}),
    "POST /console/sharing": (SIGNED_IN, {"data": {"share": "true"}}),
    "GET /console/persona?name=Tobias": (SIGNED_IN, {}),
    "GET /console/chats/{target}": (DEVELOPERS, {}),  # the submission. The arena is for voters too
    "GET /console/chats/{target}/turns": (DEVELOPERS, {}),
    "POST /console/chats/{target}/messages": (DEVELOPERS, {"json": {"message": "Hi"}}),
    "POST /console/chats/{target}/stop": (DEVELOPERS, {}),
    "POST /console/chats/{target}/restart": (DEVELOPERS, {"json": {}}),
    "POST /console/battles/{battle_id}/vote": (SIGNED_IN, {"data": {"winner": "tie"}}),
    "POST /console/replies/{reply_id}/thumb": (SIGNED_IN, {"data": {"up": "true"}}),
    **{f"GET /console/admin{page}": ({"admin"}, {}) for page in ADMIN_PAGES},
    **{f"POST /console/admin{to}": ({"admin"}, {"data": sent}) for to, sent in ADMIN_FORMS.items()},
    "GET /console/start": (SIGNED_IN, {}),
    "GET /console/report": (DEVELOPERS, {}),
    "GET /console/report?id={submission_id}": (OWNER, {}),
    "GET /console/report.html": (DEVELOPERS, {}),
    "GET /console/report.html?id={submission_id}": (OWNER, {}),
    "GET /console/live": ({"admin"}, {}),
    **dict.fromkeys((f"GET {TRAININGS}", f"POST {TRAININGS}", f"GET {TRAINING}"), ({"admin"}, {})),
    **dict.fromkeys((*NEED_A_MODEL, f"POST {TRAINING}/delete"), ({"admin"}, {})),
    "GET /console/disqualifications": ({"admin"}, {}),
    "POST /console/disqualifications": ({"admin"}, {"data": {"entrant": "rival", "reason": "A"}}),
    "POST /console/disqualifications/reinstate": ({"admin"}, {"data": {"entrant": "rival"}}),
    # Last, since a competition changes who may submit and vote.
    "GET /console/competitions": (SIGNED_IN, {}),
    "POST /console/competitions": ({"admin"}, {"data": {"name": "Spring", "step": "open"}}),
    "GET /console/competitions/{name}": (SIGNED_IN, {}),
    "POST /console/competitions/{name}/close": ({"admin"}, {}),
    "GET /console/competitions/{name}/result": (SIGNED_IN, {}),
    "POST /console/sign-out": (ANYONE, {}),
    "POST /console/sign-in": (ANYONE, {}),  # with the voter's key
}


@pytest.fixture
def gateway(start_gateway, listed_server):
    return start_gateway(live_submissions=100)


@pytest.fixture
def call(gateway, admit, visit, listed_server):
    """Calls a route, with a battle and a live submission to act on. Tells what it changed."""
    visitors = {name: visit(name) for name in ("rival", "owner", "revoked")}
    visitors |= {role: visit(role, role) for role in ("voter", "admin")}
    visitors |= {name: Visitor(gateway) for name in ("no cookie", "bearer")}
    visitors["bearer"].headers["Authorization"] = f"Bearer {gateway.key('admin')}"
    arena = ArenaBuilder(gateway.state.registry)
    with arena.registry.write() as session:
        keys.revoke(session, "revoked")
    ids = [admit(name, "someone") for name in ("left", "right")]
    battles = {n: gateway.call(n, "POST", "/api/v1/battles", json={}).json() for n in SIGNED_IN}
    gateway.key("shop", "backend")
    gateway.call("shop", "POST", "/api/v1/battles", 201, json={"user": "zed"})
    arena.score(lambda _: True)
    admit("spare", "owner")
    endpoint = admit_endpoint(gateway.state.settings, listed_server, "owner")

    def call(route, caller, headers=None):
        if (
            len(ids) == 2
            or not (last := arena.record(ids[-1])).admitted
            or last.model_eval_status == "pending"
        ):
            ids.append(admit("model", "owner"))
        battle = battles.get(caller, battles["owner"])
        names = {"battle_id": battle["battle_id"], "reply_id": battle["left"]["reply_id"]}
        names |= {"name": "Spring", "training_id": 1}
        named = endpoint if route.endswith("/key") else ids[-1]
        names["target"] = endpoint if route.endswith("/restart") else named  # each chat is new
        method, path = route.format(submission_id=named, **names).split()
        sent = ROUTES[route][1]
        if route == "POST /console/admin/flags":
            sent = {"data": sent["data"] | names}
        if route == "POST /console/sign-in":
            sent = {"data": {"key": gateway.key("voter")}}
        if route == "POST /console/submit/blend" and caller in DEVELOPERS and not headers:
            sent = {"data": {"member": [admit(name, caller) for name in ("one", "two")]}}
        if route == "POST /console/submit/endpoint":
            sent = {"data": {f"endpoint.{k}": v for k, v in listed_server.block.items()}}
            sent["data"]["key"] = KEY
        response = visitors[caller].request(
            method, gateway.url + path, headers=headers, allow_redirects=False, **sent
        )
        return response, not arena.record(ids[-1]).admitted

    return call


def test_the_table_has_every_route():
    routes = {f"{method} {r.path}" for r in console.router.routes for method in r.methods}
    assert routes == {route.partition("?")[0] for route in ROUTES}


def test_each_route_lets_in_only_those_that_it_should(call):
    found, expected = {}, {}
    for (route, (allowed, _)), caller in itertools.product(ROUTES.items(), sorted(ANYONE)):
        response, stopped_it = call(route, caller)
        status = response.status_code
        if response.headers.get("Location", "").startswith("/console/sign-in?next="):
            status = 401
        if route in NEED_A_MODEL and "no model" in response.text:
            status = 200
        found[route, caller] = "let in" if status < 400 else status
        refusal = 403 if caller in SIGNED_IN else 401
        expected[route, caller] = "let in" if caller in allowed else refusal
        assert caller in OWNER or not stopped_it, route
        if response.status_code >= 400:
            assert response.text.startswith("<!doctype html>"), route
        if "html" in response.headers.get("Content-Type", ""):
            policy = response.headers["Content-Security-Policy"]
            assert "frame-ancestors 'none'" in policy
            assert "unsafe" not in policy
    assert found == expected


def test_no_route_that_changes_anything_obeys_another_site(call, gateway):
    elsewhere = (
        {"Origin": "https://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": gateway.url + "0"},
        {"Origin": "null"},
        {"Origin": None},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    )
    for route, headers in itertools.product(ROUTES, elsewhere):
        if not route.startswith("GET"):
            response, stopped_it = call(route, "admin", headers)
            assert (response.status_code, stopped_it) == (403, False), (route, headers)
            assert "Set-Cookie" not in response.headers


def test_the_api_ignores_the_cookie(gateway, visit):
    (cookie,) = visit("admin", "admin").cookies
    for path in ("/api/v1/submissions", "/v1/models", "/models/"):
        gateway.call(None, "GET", path, 401, {"Cookie": f"{cookie.name}={cookie.value}"})
    gateway.call(
        None, "GET", "/api/v1/submissions", 401, {"Authorization": f"Bearer {cookie.value}"}
    )


def test_errors_are_pages_that_name_the_cause(visit):
    ada = visit("ada")
    for method, path, sent, status, words in (
        ("GET", "/nowhere", None, 404, "There is no such page."),
        ("GET", "/static/nothing.css", None, 404, "There is no such page."),
        ("GET", "/submissions/%00a_v1", None, 404, "There is no submission"),
        ("GET", "/sharing", None, 405, "Method Not Allowed"),
        ("GET", "?sort=luck", None, 400, "Sort by one of rank, model"),
        ("GET", "/submissions?offset=-1", None, 400, "offset: should be greater"),
        ("POST", "/submit", {"model_name": "x" * 500_000}, 413, "over 500,000 bytes"),
    ):
        response = ada.call(method, path, status, data=sent)
        assert response.headers["Content-Type"].startswith("text/html")
        assert words in response.text
