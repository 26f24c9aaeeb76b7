"""Faults of one service that several submissions claim, on a real stack, while a user votes."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from audition import ChatRequest, PlatformError, Winner
from tests.chaos import remains
from tests.chaos.faults import LONG
from tests.chaos.judges import Judges
from tests.chaos.stack import BRIEF, ChaosStack
from tests.support.hub import HubStandIn
from tests.support.servers import Server, eventually

pytestmark = [pytest.mark.chaos, pytest.mark.xdist_group("chaos")]


@pytest.fixture(scope="module")
def stack(tmp_path_factory, zoo):
    """Three variants, submitted at once."""
    with HubStandIn() as hub, Server(Judges) as judges:
        for name in ("llama", "reward"):
            hub.publish(f"tiny/{name}", zoo / name)
        stack = ChaosStack(tmp_path_factory.mktemp("shared"), zoo, hub, judges.url, None)
        try:
            stack.up()
            stack.variants = [
                stack.owner.submit("tiny/llama", temperature=heat, **BRIEF).submission_id
                for heat in (0.5, 0.7, 0.9)
            ]
            eventually(lambda: not any(each.awaits_verdict for each in records(stack)), LONG)
            stack.await_rest()
            yield stack
        finally:
            stack.run("down")
    assert stack.processes() == []


def records(stack):
    return [stack.driver.record(id_) for id_ in stack.variants]


def services(stack):
    return [each for each in stack.processes() if "audition.serving" in each.info["cmdline"]]


def battle(stack):
    """Whether it came about. Every one that does is a tie."""
    with suppress(PlatformError):
        return stack.voter.vote(stack.voter.battle(ChatRequest()).battle_id, Winner.TIE)
    return None


def test_claimed_three_times_at_once_it_starts_once(stack):
    assert [record.admitted for record in records(stack)] == [True] * 3
    assert {stage.attempts for record in records(stack) for stage in record.stages} == {1}
    assert len(services(stack)) == 1
    assert remains.orphans(stack) == set()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=lambda each: each.name)
def test_killed_or_hanging_it_comes_back_for_all_and_no_battle_is_forfeited(stack, fault):
    (before,) = services(stack)
    before.send_signal(fault)
    assert battle(stack) is None
    eventually(lambda: battle(stack), LONG, interval=1)
    (after,) = services(stack)
    assert after != before
    assert all(stack.owner.chat(id_, ChatRequest()) for id_ in stack.variants)
    # Every vote is a tie, so a win would be a forfeit.
    assert [(record.admitted, record.num_wins) for record in records(stack)] == [(True, 0)] * 3
    assert remains.left_by_a_sweep(stack) == []


def test_torn_down_by_one_claimant_it_serves_the_others_and_goes_with_the_last(stack):
    (service,), (leaving, *staying) = services(stack), stack.variants
    with ThreadPoolExecutor(1) as thread:
        teardown = thread.submit(stack.run, "teardown", leaving)
        while not teardown.done():
            assert all(stack.owner.chat(id_, ChatRequest()) for id_ in staying)
        teardown.result()
    assert services(stack) == [service]
    assert battle(stack)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda id_: stack.run("teardown", id_), staying))
    assert (services(stack), remains.left_by_a_sweep(stack)) == ([], [])
