from audition.pipeline.deactivation import retire_losers
from audition.registry import capacity, submissions
from audition.schemas.spec import Spec
from tests.support.arena import ArenaBuilder


def test_a_model_makes_room_only_for_a_submission_that_the_pool_crowds_out(make_driver):
    platform = make_driver(capacity={"memory_gb": 6}, retirement={"min_battles": 9}).platform
    ring = ArenaBuilder(platform.registry)
    base, good, fair, poor = pool = [ring.admit(name) for name in ("base", "good", "fair", "poor")]
    for id_, wins in ((good, 7), (fair, 5), (poor, 3)):
        ring.battle(id_, base, "left", wins)
        ring.battle(id_, base, "right", 10 - wins)

    def ask_for_room(id_, amount=1):
        with ring.registry.write() as session:
            budget = platform.sizing.budget
            capacity.request(session, budget, f"{id_}/service", id_, amount, for_service=True)

    def retired():
        return [each.submission_id for each in retire_losers(platform, dry_run=False)]

    for id_ in pool:
        ask_for_room(id_)
    assert retired() == [], "the budget is full, but nobody waits"
    with ring.registry.write() as session:
        waiting = submissions.register(session, Spec(model_repo="a/new"), "someone").id
    ask_for_room(waiting)
    assert retired() == [poor]
    assert "no room for a waiting submission" in ring.record(poor).reason
    assert retired() == [], "the retired one's service is about to give way"
