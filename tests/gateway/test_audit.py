"""Every route by which an admin changes something leaves one record."""

import re

import pytest

from audition import Client, InputError
from audition.registry import submissions, trainings
from audition.schemas.training import TrainingStatus
from tests.support.arena import ArenaBuilder
from tests.support.audit import recorded, told
from tests.support.browser import Visitor
from tests.support.endpoint import KEY, admit_endpoint
from tests.support.receiver import ReceiverStandIn

OWN = "/api/v1/submissions/{submission_id}"
SPEC = {"model_repo": "tiny/llama"}
# They do nothing for an admin that they do not do for anybody.
ANYBODYS = re.compile(r".*/(chat|chat/completions|battles|vote|feedback|sharing|checks)")
# In an order that works: the action, the body, and whether asking again changes nothing.
RECORDED = {
    "PUT /api/v1/baseline": ("baseline.pin", {"submission_id": "a-y_v1"}, True),
    "DELETE /api/v1/baseline": ("baseline.unpin", None, True),
    "PUT /api/v1/flags/{reply_id}": ("flag.overrule", {"unsafe": False}, True),
    "PATCH /api/v1/voters/{name}": ("voter.exclude", {"excluded": True}, True),
    "DELETE /api/v1/voters/{name}": ("voter.erase", None, True),
    "DELETE /api/v1/users/{name}?backend=shop": ("voter.erase", None, True),
    "POST /api/v1/submissions": ("submission.submit", SPEC, False),
    "POST /models/submit": ("submission.submit", SPEC, False),
    "POST /models/submit_blend": (
        "submission.submit",
        {"submissions": ["a-x_v1", "a-y_v1"]},
        False,
    ),
    f"PUT {OWN}/key": ("submission.replace_key", {"key": KEY}, False),
    f"POST {OWN}/evaluate": ("submission.evaluate", None, True),
    f"POST {OWN}/deactivate": ("submission.deactivate", None, True),
    f"POST {OWN}/redeploy": ("submission.redeploy", None, True),
    f"POST {OWN}/teardown": ("submission.teardown", None, True),
    "POST /api/v1/disqualifications": ("entrant.disqualify", {"entrant": "eve"}, True),
    "DELETE /api/v1/disqualifications?entrant=eve": ("entrant.reinstate", None, True),
    "PUT /api/v1/webhook": ("webhook.set", None, False),  # with the address of the test's server
    "POST /api/v1/webhook/test": ("webhook.test", None, False),
    "POST /api/v1/webhook/retry": ("webhook.retry", None, False),
    "DELETE /api/v1/webhook": ("webhook.remove", None, True),
    "POST /api/v1/trainings": ("training.start", None, True),
    "POST /api/v1/trainings/{training_id}/enter": ("training.enter", None, True),
    "DELETE /api/v1/trainings/2": ("training.delete", None, True),
    "POST /api/v1/keys": ("key.create", {"keys": [{"name": "new"}]}, True),
    "POST /api/v1/keys/links": ("key.link", {"names": ["new"]}, False),
    "POST /api/v1/keys/expiry": (
        "key.set_expiry",
        {"names": ["new"], "expires": "2999-01-01"},
        True,
    ),
    "POST /api/v1/keys/revoke": ("key.revoke", {"names": ["new"]}, True),
    "POST /api/v1/competitions": ("competition.open", {"name": "Spring"}, True),
    "POST /api/v1/competitions/Spring/close": ("competition.close", None, True),
}


@pytest.fixture
def gateway(start_gateway, listed_server):
    gateway = start_gateway(requests_per_minute=100_000)
    gateway.key("root", "admin")
    return gateway


def test_no_route_that_changes_something_is_left_out(gateway):
    changing = {
        f"{method.upper()} {path}"
        for path, operations in gateway.app.openapi()["paths"].items()
        for method in operations
        if method != "get" and not ANYBODYS.fullmatch(path)
    }
    paths = (route.partition("?")[0] for route in RECORDED)
    listed = {path.replace("/2", "/{training_id}").replace("Spring", "{name}") for path in paths}
    assert changing == listed


def finish_training(gateway):
    """The first gets a model, and a second is left running."""
    with gateway.state.registry.write() as session:
        training = trainings.get(session, 1)
        training.status, training.files = TrainingStatus.RECOMMENDED, {}
        training.model = submissions.get(session, "a-y_v1").model
    gateway.call("root", "POST", "/api/v1/trainings", 202)


def test_each_leaves_one_record_and_none_when_it_changes_nothing(gateway, admit, listed_server):
    registry, arena = gateway.state.registry, ArenaBuilder(gateway.state.registry)
    for name in ("x", "y"):
        arena.set_private(admit(name, "eve" if name == "x" else "ada"), False)
    gateway.key("shop", "backend")
    gateway.call("shop", "POST", "/api/v1/battles", 201, json={"user": "vera"})
    battle = gateway.call("bob", "POST", "/api/v1/battles", 201, json={}).json()
    arena.battle("a-x_v1", "a-y_v1", "left", voter="vera")
    arena.score(lambda _: True)
    endpoint = admit_endpoint(gateway.state.settings, listed_server, "ada")
    names = {"reply_id": battle["left"]["reply_id"], "name": "vera", "training_id": 1}

    with ReceiverStandIn() as receiver:
        receiver.answers(500)
        for route, (action, body, once) in RECORDED.items():
            method, path = route.format(submission_id=endpoint, **names).split()
            body = {"url": f"{receiver.url}/SECRET"} if action == "webhook.set" else body
            if action == "training.enter":
                finish_training(gateway)
            reason = None if path.startswith("/models") else "why"  # the original client has none
            before = len(recorded(registry))
            for _ in range(1 + once):
                answer = gateway.call("root", method, path, json=body, params={"reason": reason})
                new = [(e.actor, e.action, e.reason) for e in recorded(registry)[before:]]
                result = [("root", "competition.result", None)] * (action == "competition.close")
                assert new == [("root", action, reason), *result], (route, answer.text)
    everything = gateway.call("root", "GET", "/api/v1/audit", 200).text
    assert [word for word in ("SECRET", "whsec_", KEY, "vera") if word in everything] == []


def test_the_console_and_the_original_routes_record_too(gateway, admit):
    first, second = admit("x", "ada"), admit("y", "ada")
    gateway.call("root", "GET", f"/models/{first}/deactivate", 200)
    Visitor(gateway, gateway.key("root")).call("POST", f"/submissions/{second}/teardown")
    assert told(gateway.state.registry, action="submission") == [
        ("root", "submission.deactivate", first, None),
        ("root", "submission.teardown", second, None),
    ]


def test_a_reason_may_be_in_the_body_and_a_bad_one_stops_the_action(gateway, admit):
    path = f"/api/v1/submissions/{admit('x', 'ada')}"
    for reason in ("x" * 501, ["why"]):
        gateway.call("root", "POST", f"{path}/deactivate", 400, json={"reason": reason})
    assert gateway.call("root", "GET", path).json()["admitted"]
    gateway.call("root", "POST", f"{path}/deactivate", 200, json={"reason": "a\0b"})
    gateway.call("root", "POST", "/api/v1/submissions", 202, json=SPEC | {"reason": "c"})
    found = recorded(gateway.state.registry, action="submission")
    assert [each.reason for each in found] == ["a b", "c"]


def test_the_client_reads_it_by_pages(gateway, admit, monkeypatch):
    monkeypatch.setattr("audition.client.transport.PAGE_SIZE", 2)
    client, ids = Client(gateway.url, gateway.key("root")), [admit(n, "ada") for n in "xyz"]
    for id_ in ids:
        client.deactivate(id_, reason=f"{id_} & more")
    found = client.audit_log(action="submission")
    assert [each.reason for each in found] == [f"{id_} & more" for id_ in ids[::-1]]
    assert found[0].detail == {"owner": "ada"}
    assert client.audit_log(limit=1) == found[:1]
    assert client.audit_log(since=found[1].at) == found[:2]
    with pytest.raises(InputError, match=r"until: .* is not a date"):
        client.audit_log(until="soon")


def test_the_owner_is_told_why_and_the_others_are_not(gateway, admit):
    id_, body = admit("x", "eve"), {"submission_id": "a-x_v1", "reason": "<b>Copied</b>"}
    ArenaBuilder(gateway.state.registry).deactivate(id_)
    gateway.call("root", "POST", "/api/v1/disqualifications", 200, json=body)
    error = gateway.call("eve", "POST", f"/api/v1/submissions/{id_}/redeploy", 403).json()["error"]
    assert (error["error_code"], "Copied" in error["message"]) == ("disqualified", True)
    page = Visitor(gateway, gateway.key("eve")).call("GET", f"/submissions/{id_}", 200)
    assert "&lt;b&gt;Copied" in page.text
    for path in ("/api/v1/leaderboard", "/leaderboard"):
        assert "Copied" not in gateway.call("ada", "GET", path, 200).text
