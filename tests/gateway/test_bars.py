"""What an admin or the propriety rule has stopped, its owner cannot start again."""

import pytest

from audition.registry import submissions
from audition.schemas.record import StressReport
from audition.schemas.status import Status
from tests.support.arena import ArenaBuilder
from tests.support.browser import Visitor

ROUTES = {
    "api": lambda g, who, id_, verb: g.call(who, "POST", f"/api/v1/submissions/{id_}/{verb}"),
    "original": lambda g, who, id_, verb: g.call(who, "GET", f"/models/{id_}/{verb}"),
    "console": lambda g, who, id_, verb: Visitor(g, g.key(who)).call(
        "POST", f"/submissions/{id_}/{verb}"
    ),
}


@pytest.fixture
def id_(gateway, admit):
    gateway.key("root", "admin")
    id_ = admit("model", "ada")
    with gateway.state.registry.write() as session:
        submissions.get(session, id_).stress = StressReport(
            seconds=[], requests=0, failures=0, percentiles={}, mean=None
        )
    return id_


def act(gateway, who, id_, verb):
    return ROUTES["api"](gateway, who, id_, verb).status_code


def assert_barred(gateway, id_):
    for route in ("api", "original"):
        for verb in ("redeploy", "evaluate"):
            answer = ROUTES[route](gateway, "ada", id_, verb)
            assert (answer.status_code, "only an admin" in answer.text) == (403, True)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("verb", ["deactivate", "teardown"])
def test_only_an_admin_undoes_what_an_admin_stopped(gateway, id_, route, verb):
    assert ROUTES[route](gateway, "root", id_, verb).ok
    assert_barred(gateway, id_)
    for own in ("deactivate", "teardown"):
        assert ROUTES[route](gateway, "ada", id_, own).ok
        assert_barred(gateway, id_)
    assert act(gateway, "root", id_, "redeploy") == 202
    assert ROUTES[route](gateway, "ada", id_, verb).ok
    assert act(gateway, "ada", id_, "redeploy") == 202, "the owner's own stop bars nothing"


@pytest.mark.parametrize("verb", ["deactivate", "teardown"])
def test_an_admin_can_bar_what_its_owner_stopped_first(gateway, id_, verb):
    for who in ("ada", "root"):
        assert act(gateway, who, id_, verb) < 300
    assert_barred(gateway, id_)


def test_a_barred_rejection_is_not_lifted_by_its_owners_evaluation(gateway, id_):
    with gateway.state.registry.write() as session:
        submissions.move(session, submissions.get(session, id_), Status.REJECTED, "a test")
    assert act(gateway, "root", id_, "deactivate") == 200
    assert_barred(gateway, id_)
    assert act(gateway, "root", id_, "evaluate") == 202


def test_a_retirement_as_improper_bars_and_one_as_weak_does_not(gateway, admit):
    arena = ArenaBuilder(gateway.state.registry)
    baseline, rude, weak = (admit(name, "ada") for name in ("baseline", "rude", "weak"))
    arena.battle(baseline, rude, "tie", 60)
    arena.battle(baseline, weak, "left", 60)
    arena.score(lambda text: text == rude)
    retired = {each.submission_id: each.cause for each in arena.review(min_pool=1, min_battles=10)}
    assert retired == {rude: "improper", weak: "weak"}
    assert_barred(gateway, rude)
    assert act(gateway, "ada", weak, "redeploy") == 202
