"""The table is played once, on one stack. Each test then looks at its own part of what happened."""

import os
import re
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.chaos import faults
from tests.chaos.cases import EVERY_CASE, Lane, plan, sample
from tests.chaos.judges import Judges
from tests.chaos.scene import Scene, TripwireHandler
from tests.chaos.stack import ChaosStack
from tests.chaos.witness import Witness
from tests.support.hub import HubStandIn
from tests.support.servers import Server, eventually

pytestmark = [pytest.mark.chaos, pytest.mark.xdist_group("chaos")]

SIZE = int(os.environ.get("AUDITION_TEST_CHAOS_SAMPLE") or 0)
SEED = int(os.environ.get("AUDITION_TEST_CHAOS_SEED") or 126)  # it fits on three submissions
CASES = sample(SIZE, SEED) if SIZE else EVERY_CASE
needs_the_crowd = pytest.mark.skipif(SIZE > 0, reason="only the full table has the crowded scene")


@pytest.fixture(scope="module")
def played(tmp_path_factory, zoo):
    with HubStandIn() as hub, Server(Judges) as judges, Server(TripwireHandler) as tripwires:
        for name in ("llama", "reward"):
            hub.publish(f"tiny/{name}", zoo / name)
        stack = ChaosStack(tmp_path_factory.mktemp("chaos"), zoo, hub, judges.url, tripwires.url)
        try:
            stack.admit_pool()
            stack.up()
            yield _play(stack, tripwires)
        finally:
            stack.run("down")
    assert stack.processes() == []


def _play(stack, tripwires):
    scenes = []
    with Witness(stack) as witness:
        for lanes in plan(CASES):
            crowded = bool(scenes) and not SIZE
            unharmed = [Lane(), Lane()] if crowded else []
            scenes.append(Scene(stack, witness, lanes + unharmed, crowded=crowded))
            tripwires.scene = scenes[-1]
            scenes[-1].play()
    lanes = [lane for scene in scenes for lane in scene.lanes]
    losses = witness.losses()
    print(
        f"\n{sum(len(lane.struck) for lane in lanes)} cases on {len(lanes)} submissions, with "
        f"{sum(scene.kills for scene in scenes)} kills that needed `audition up`. Acknowledged: "
        f"{len(witness.records)} records, {len(witness.votes)} votes and "
        f"{sum(map(len, witness.lines.values()))} log lines. Lost: {len(losses)}."
    )
    return SimpleNamespace(stack=stack, scenes=scenes, lanes=lanes, witness=witness, losses=losses)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_submission_ends_rightly_with_no_operator(played, case):
    lane = next((lane for lane in played.lanes if case in lane.struck), None)
    assert lane, "its submission never came to that stage"
    assert (lane.record.status, lane.record.fault) == lane.expected, lane.log
    assert lane.record.admitted == (lane.record.status == "deployed")
    assert re.search(case.fault.says, lane.log), lane.log
    if case.fault.retried:
        assert case in lane.retried, lane.log


@pytest.mark.parametrize("case", CASES, ids=str)
def test_it_leaves_no_orphan_after_a_sweep_and_no_token_on_disk(played, case):
    (found,) = [lane.remains[case] for lane in played.lanes if case in lane.remains]
    assert found == {"orphans": [], "files with the token": []}


def test_every_submission_has_its_verdict_and_is_then_cleared_away(played):
    for lane in played.lanes:
        assert (lane.record.status, lane.record.fault) == lane.expected, lane.log
        assert lane.last_status == "torndown", lane.log


def test_nothing_that_was_acknowledged_is_lost(played):
    assert played.witness.votes
    assert all(played.witness.lines[lane.id] for lane in played.lanes)
    assert played.losses == []


def test_the_pool_still_serves(played):
    stack, before = played.stack, len(played.witness.votes)
    assert all(stack.owner.record(id_).admitted for id_ in stack.pool)
    eventually(lambda: played.witness.look() or len(played.witness.votes) > before, interval=1)


def test_a_sweep_leaves_no_orphan_at_the_end_of_a_scene(played):
    assert [orphan for scene in played.scenes for orphan in scene.orphans] == []


def test_the_hub_token_is_never_on_disk_in_the_clear(played):
    assert [leak for scene in played.scenes for leak in scene.leaks] == []


def test_submissions_at_once_get_distinct_ids_and_separate_logs(played):
    ids = {lane.id for lane in played.lanes}
    assert len(ids) == len(played.lanes)
    for lane in played.lanes:
        assert set(re.findall(r"chaos-m\d+_v\d+", lane.log)) == {lane.id}


def test_each_set_of_weights_is_quantized_once(played):
    """But for those that a case corrupts, or deletes under a new user."""
    again = (faults.CORRUPTION, faults.NEW_USER)
    spared = {lane.model for lane in played.lanes if any(c.fault in again for c in lane.cases)}
    builds = Counter()
    for lane in played.lanes:
        builds[lane.model] += lane.log.count("quantize: stored")
    assert max(builds[model] for model in builds.keys() - spared) == 1


@needs_the_crowd
def test_ten_at_once_share_weights_and_queue_for_memory(played):
    crowd = played.scenes[-1].lanes
    assert len(crowd) >= 10
    assert max(Counter(lane.model for lane in crowd if lane.record.quantization).values()) > 1
    assert any("waiting for room to serve" in lane.log for lane in crowd)
