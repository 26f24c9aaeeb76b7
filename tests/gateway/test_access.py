"""Every route that takes a key, as everyone who might call it."""

import itertools

import pytest

from audition.gateway.routes import (
    arena,
    audit,
    capacity,
    competitions,
    disqualifications,
    erasure,
    flags,
    live,
    openai,
    original,
    report,
    submissions,
    trainings,
    webhook,
)
from audition.gateway.routes import keys as key_routes
from audition.registry import keys
from audition.registry.tables import Submission
from tests.support.arena import ArenaBuilder
from tests.support.endpoint import KEY, admit_endpoint

CALLERS = (None, "unknown", "revoked", "monitor", "voter", "backend", "rival", "owner", "admin")
EVERYONE = {"voter", "backend", "rival", "owner", "admin"}  # who may chat and vote
KNOWN = EVERYONE | {"monitor"}
DEVELOPERS = {"rival", "owner", "admin"}
OWNER = {"owner", "admin"}
ADMIN = {"admin"}

ID = "{submission_id}"
OWN = f"/api/v1/submissions/{ID}"
SPEC = {"model_repo": "tiny/llama"}
MESSAGES = {"model": ID, "messages": [{"role": "user", "content": "Hi"}]}
# Who is let in, and the body. The submission is an admitted one of the owner's.
ROUTES = {
    "POST /api/v1/checks": (DEVELOPERS, SPEC),
    "GET /api/v1/repo-access?repo=tiny/llama": (DEVELOPERS, None),
    "POST /api/v1/submissions": (DEVELOPERS, SPEC),
    "GET /api/v1/submissions": (DEVELOPERS, None),
    "GET /api/v1/summaries": (DEVELOPERS, None),
    f"GET /api/v1/comparison?id=a-spare_v1&id={ID}": (OWNER, None),
    **{f"GET {OWN}{part}": (OWNER, None) for part in ("", "/logs", "/metrics", "/ratings")},
    **{f"GET {OWN}/{part}": (OWNER, None) for part in ("feedback", "preferences")},
    **{f"POST {OWN}/{part}": (OWNER, None) for part in ("deactivate", "redeploy")},
    **{f"POST {OWN}/{part}": (OWNER, None) for part in ("evaluate", "teardown")},
    f"PUT {OWN}/key": (OWNER, {"key": KEY}),  # of an endpoint of the owner's
    f"POST {OWN}/chat": (EVERYONE, {}),
    "POST /api/v1/battles": (EVERYONE, {}),
    "POST /api/v1/battles/{battle_id}/vote": (EVERYONE, {"winner": "tie"}),
    "PUT /api/v1/replies/{reply_id}/feedback": (EVERYONE, {"thumbs_up": True}),
    "GET /api/v1/sharing": (EVERYONE, None),
    "PUT /api/v1/sharing": (EVERYONE, {"share": True}),
    "GET /api/v1/leaderboard": (EVERYONE, None),
    "GET /api/v1/personas": (EVERYONE, None),
    **{f"GET /api/v1/report{form}?id={ID}": (OWNER, None) for form in ("", ".html")},
    "GET /api/v1/rules": (EVERYONE, None),
    "PUT /api/v1/baseline": (ADMIN, {"submission_id": ID}),
    "DELETE /api/v1/baseline": (ADMIN, None),
    "GET /api/v1/capacity": (ADMIN, None),
    "GET /api/v1/voters": (ADMIN, None),
    "PATCH /api/v1/voters/{name:path}": (ADMIN, {"excluded": False}),
    "GET /api/v1/users/{name:path}?backend=backend": ({"backend", "admin"}, None),
    "DELETE /api/v1/users/{name:path}?backend=backend": ({"backend", "admin"}, None),
    "DELETE /api/v1/voters/{name:path}": (ADMIN, None),
    "POST /api/v1/disqualifications": (ADMIN, {"entrant": "revoked", "reason": "A test"}),
    "GET /api/v1/disqualifications": (ADMIN, None),
    "DELETE /api/v1/disqualifications?entrant=revoked": (ADMIN, None),
    "GET /api/v1/audit": (ADMIN, None),
    "GET /api/v1/live": (ADMIN, None),
    "GET /api/v1/flags": (ADMIN, None),
    "PUT /api/v1/flags/{reply_id}": (ADMIN, {"unsafe": True}),
    "GET /api/v1/rulings": (ADMIN, None),
    "GET /api/v1/votes": (ADMIN, None),
    "GET /api/v1/preferences": (ADMIN, None),
    "GET /api/v1/metrics": (ADMIN | {"monitor"}, None),
    "PUT /api/v1/webhook": (ADMIN, None),  # with the address of a server of the test's
    **{f"GET /api/v1/webhook{part}": (ADMIN, None) for part in ("", "/deliveries")},
    **{f"POST /api/v1/webhook/{part}": (ADMIN, None) for part in ("test", "retry")},
    "DELETE /api/v1/webhook": (ADMIN, None),
    "GET /api/v1/keys": (ADMIN, None),
    "POST /api/v1/keys": (ADMIN, {"keys": [{"name": "new"}]}),
    "POST /api/v1/keys/links": (ADMIN, {"names": ["new"]}),
    "POST /api/v1/keys/expiry": (ADMIN, {"names": ["new"], "expires": "1d"}),
    "POST /api/v1/keys/revoke": (ADMIN, {"names": ["new"]}),
    "GET /v1/models": (EVERYONE, None),
    f"GET /v1/models/{ID}": (EVERYONE, None),
    "POST /v1/chat/completions": (EVERYONE, MESSAGES),
    "POST /models/submit": (DEVELOPERS, SPEC),
    "POST /models/submit_blend": (DEVELOPERS, {"submissions": ["a-left_v1", "a-right_v1"]}),
    "GET /models/": (DEVELOPERS, None),
    **{f"GET /models/{ID}{part}": (OWNER, None) for part in ("", "/deactivate", "/redeploy")},
    **{f"GET /models/{ID}/{part}": (OWNER, None) for part in ("evaluate", "teardown")},
    f"POST /models/{ID}/chat": (EVERYONE, {}),
    f"GET /feedback/{ID}": (EVERYONE, None),
    "GET /leaderboard": (EVERYONE | {None}, None),
    # Last, since opening one starts the arena afresh.
    "GET /api/v1/competitions": (EVERYONE, None),
    "POST /api/v1/competitions": (ADMIN, {"name": "Spring"}),
    "GET /api/v1/competitions/{name}/duplicates": (ADMIN, None),
    "POST /api/v1/competitions/{name}/close": (ADMIN, None),
    "GET /api/v1/competitions/{name}/result": (EVERYONE, None),
}

# For admins. All but the first two get 404 from them here, since there is no such training.
TRAINING_ROUTES = (
    *("GET /api/v1/trainings", "POST /api/v1/trainings"),
    *(f"GET /api/v1/trainings/{{training_id}}{part}" for part in ("", "/logs", "/files/{name}")),
    *("POST /api/v1/trainings/{training_id}/enter", "DELETE /api/v1/trainings/{training_id}"),
)


@pytest.fixture
def headers(gateway):
    secrets = {name: gateway.key(name) for name in ("revoked", "rival", "owner")}
    secrets |= {role: gateway.key(role, role) for role in ("monitor", "voter", "backend", "admin")}
    secrets["unknown"] = "aud_guess"
    with gateway.state.registry.write() as session:
        keys.revoke(session, "revoked")
    return {name: {"Authorization": f"Bearer {secret}"} for name, secret in secrets.items()}


def test_the_table_has_every_route(gateway):
    parts = arena, erasure, flags, live, openai, original, report, submissions, trainings, webhook
    parts += (competitions,)
    parts += (key_routes,)
    parts += (audit, capacity, disqualifications)
    routes = [r for part in parts for r in part.router.routes]
    assert {f"{method} {r.path}" for r in routes for method in r.methods} == {
        route.partition("?")[0] for route in (*ROUTES, *TRAINING_ROUTES)
    }
    assert set(gateway.app.openapi()["paths"]) == {route.path_format for route in routes}


def test_each_route_lets_in_only_those_that_it_should(gateway, admit, headers, listed_server):
    for name in ("left", "right"):
        ArenaBuilder(gateway.state.registry).set_private(admit(name, "someone"), False)
    battles = {n: gateway.call(n, "POST", "/api/v1/battles", json={}).json() for n in EVERYONE}
    gateway.call("backend", "POST", "/api/v1/battles", 201, json={"user": "voter"})
    builder = ArenaBuilder(gateway.state.registry)
    builder.score(lambda _: True)
    admit("spare", "owner")
    endpoint = admit_endpoint(gateway.state.settings, listed_server, "owner")
    found, expected, id_ = {}, {}, admit("model", "owner")
    for (route, (allowed, body)), caller in itertools.product(ROUTES.items(), CALLERS):
        battle = battles.get(caller, battles["owner"])
        named = endpoint if route.endswith("/key") else id_
        method, path = route.replace(ID, named).replace("{name:path}", "voter").split()
        path = path.replace("competitions/{name}", "competitions/Spring")
        path = path.format(battle_id=battle["battle_id"], reply_id=battle["left"]["reply_id"])
        body = body and {key: id_ if value == ID else value for key, value in body.items()}
        if route == "PUT /api/v1/webhook":
            body = {"url": f"http://{listed_server.address}/events"}
        before = builder.log(id_)
        status = gateway.call(
            None, method, path, headers=headers.get(caller), json=body
        ).status_code
        found[route, caller] = "let in" if 200 <= status < 300 else status
        refusal = 403 if caller in KNOWN else 401
        expected[route, caller] = "let in" if caller in allowed else refusal
        if builder.log(id_) != before:
            assert caller in OWNER, route
            builder.deactivate(id_)
            id_ = admit("model", "owner")
    assert found == expected


def test_only_admins_reach_trainings(gateway, headers):
    for route, for_an_admin in zip(TRAINING_ROUTES, (200, 202, *[404] * 5), strict=True):
        method, path = route.format(training_id=7, name="config.json").split()
        for caller in CALLERS:
            status = for_an_admin if caller == "admin" else 403 if caller in KNOWN else 401
            gateway.call(None, method, path, status, headers.get(caller))


@pytest.fixture
def gateway(start_gateway, listed_server):
    return start_gateway(requests_per_minute=100_000, live_submissions=100)


def test_a_model_that_is_not_admitted_answers_only_its_owner_and_admins(gateway, admit, headers):
    id_ = admit("model", "owner")
    with gateway.state.registry.write() as session:
        session.get_one(Submission, id_).admitted = False
    for caller in EVERYONE:
        status = 200 if caller in OWNER else 403
        gateway.call(caller, "POST", f"/api/v1/submissions/{id_}/chat", status, json={})
        listed = gateway.call(caller, "GET", "/v1/models").json()["data"]
        expected = [id_] * (caller in OWNER) + ["arena"] * (caller == "backend")
        assert [model["id"] for model in listed] == expected


def test_developers_list_only_their_own_and_are_told_no_other_id(gateway, admit, headers):
    ids = admit("secret", "owner"), admit("model", "rival")
    for caller, visible in (("owner", ids[:1]), ("admin", ids[::-1])):
        page = gateway.call(caller, "GET", "/api/v1/submissions").json()
        assert tuple(record["submission_id"] for record in page["items"]) == visible
    assert gateway.call("rival", "GET", "/models/").json() == {ids[1]: "deployed"}
    assert ids[0] not in gateway.call("rival", "GET", "/models/a-secret_v2", 404).text


def test_only_the_owner_reads_the_chats_behind_feedback(gateway, admit, headers):
    id_ = admit("model", "owner")
    reply = gateway.call("voter", "POST", f"/api/v1/submissions/{id_}/chat", json={}).json()
    path, thumb = (
        f"/api/v1/replies/{reply['reply_id']}/feedback",
        {"thumbs_up": False, "share": True},
    )
    gateway.call("rival", "PUT", path, 400, json=thumb)
    gateway.call("voter", "PUT", path, 204, json=thumb)
    for caller, chats in (("owner", 1), ("rival", 0)):
        answer = gateway.call(caller, "GET", f"/feedback/{id_}")
        assert (answer.json()["thumbs_down"], len(answer.json()["feedback"])) == (1, chats)
        assert "voter" not in answer.text


def test_the_leaderboard_can_be_closed_to_those_without_a_key(start_gateway):
    closed = start_gateway(open_leaderboard=False)
    closed.call(None, "GET", "/leaderboard", 401)
    closed.call(None, "GET", "/leaderboard", 200, {"developer_key": closed.key("ada")})


def test_a_monitor_cannot_sign_in_to_the_console(gateway):
    form = {"key": gateway.key("prometheus", "monitor")}
    ours = {"Origin": gateway.url}
    refused = gateway.call(None, "POST", "/console/sign-in", 403, ours, data=form)
    assert "only reads the metrics" in refused.text
    assert not refused.cookies
