from audition.registry import capacity, submissions
from audition.registry.tables import Reservation
from audition.schemas.spec import Spec
from audition.stages import retire
from tests.support.arena import ArenaBuilder


def test_a_model_makes_room_only_for_a_submission_that_the_pool_crowds_out(make_driver):
    driver = make_driver(capacity={"memory_gb": 6}, retirement={"min_battles": 9})
    platform = driver.platform
    arena = ArenaBuilder(platform.registry)
    base, good, fair, poor = pool = [arena.admit(name) for name in ("base", "good", "fair", "poor")]
    for id_, wins in ((good, 7), (fair, 5), (poor, 3)):
        arena.battle(id_, base, "left", wins)
        arena.battle(id_, base, "right", 10 - wins)

    def ask_for_room(id_, amount=1):
        with arena.registry.write() as session:
            budget = platform.sizing.budget
            wanted = Reservation(holder=id_, submission_id=id_, service=id_, amount=amount)
            capacity.request(session, budget, wanted)

    def retired():
        return [each["submission_id"] for each in retire(driver.scheduled_task())["decisions"]]

    for id_ in pool:
        ask_for_room(id_)
    assert retired() == [], "the budget is full, but nobody waits"
    with arena.registry.write() as session:
        waiting = submissions.register(session, Spec(model_repo="a/new"), "someone").id
    ask_for_room(waiting)
    assert retired() == [poor]
    assert "no room for a waiting submission" in arena.record(poor).reason
    assert retired() == [], "the retired one's service is about to give way"
