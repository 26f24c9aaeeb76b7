import pytest

from audition.schemas.flow import Flow
from tests.support.arena import ArenaBuilder
from tests.support.competing import CompetingArena
from tests.support.sweeper import DAY


def cancelled(driver, repo="tiny/llama"):
    run = driver.register(repo)
    assert driver.build(run)
    driver.deactivate(run.submission_id)
    return run.submission_id


def test_ended_submissions_go_after_the_grace_period_and_a_deployed_one_stays(driver, sweep):
    deployed = driver.awarded("tiny/llama", 9)
    files = driver.stored_files()
    ended = [
        driver.awarded("tiny/second", 1),
        driver.submit("tiny/missing").submission_id,
        cancelled(driver),
    ]
    assert [driver.record(id_).status for id_ in ended] == ["rejected", "failed", "inactive"]
    before = list(map(driver.record, ended))
    assert sweep(after=DAY - 600) == []
    assert sorted(sweep(after=600)) == sorted(f"tear down {id_}" for id_ in ended)
    for earlier, record in zip(before, map(driver.record, ended), strict=True):
        assert (record.status, record.ended_as) == ("torndown", earlier.status)
        assert record.reason.startswith("the end of its grace period. Before that, it ")
        assert record.reason.endswith(f" due to {earlier.reason}")
        assert (record.fault, record.error_code) == (earlier.fault, earlier.error_code)
    assert [bool(each.error_code) for each in before] == [True, True, False]
    assert driver.record(deployed).admitted
    assert driver.stored_files() == files
    assert list(driver.platform.deployer.services) == [driver.service("tiny-llama_v1")]
    assert sweep(after=DAY) == []


def test_an_evaluation_holds_the_teardown_off_and_starts_the_period_again(driver, sweep):
    id_ = driver.awarded("tiny/llama", 1)
    evaluation = driver.open(Flow.EVALUATION, {"submission_id": id_})
    sweep.live.add(evaluation.run_id)
    assert sweep(after=2 * DAY) == []
    assert driver.award(evaluation, 2).status == "rejected"
    assert sweep() == []
    assert sweep(after=DAY) == [f"tear down {id_}"]


@pytest.mark.parametrize("rescue", ["redeploy", "evaluate"])
def test_a_rescue_that_lands_during_the_sweep_wins(driver, sweep, rescue):
    airflow, deployer = driver.airflow, driver.platform.deployer
    first = driver.submit("tiny/absent").submission_id
    second = driver.awarded("tiny/llama", 1)
    files, trigger = driver.stored_files(), airflow.trigger

    def rescue_and_trigger(run):
        airflow.trigger = trigger
        if rescue == "redeploy":
            driver.redeploy(second)
        else:
            driver.award(driver.open(Flow.EVALUATION, {"submission_id": second}), 9)
        trigger(run)

    airflow.trigger = rescue_and_trigger
    report = sweep.report(after=DAY)
    assert (report.actions, report.errors) == ([f"tear down {first}"], [])
    assert driver.record(second).status == {"redeploy": "pending", "evaluate": "deployed"}[rescue]
    assert (driver.stored_files(), list(deployer.services)) == (
        files,
        [driver.service("tiny-llama_v1")],
    )


def test_a_redeploy_overtakes_the_sweeps_own_teardown(driver, sweep):
    id_, deployer = driver.awarded("tiny/llama", 1), driver.platform.deployer
    files = driver.stored_files()
    deployer.delete = lambda name, generation: driver.redeploy(id_)
    report = sweep.report(after=DAY)
    assert (report.actions, report.errors) == ([f"tear down {id_}"], [])
    assert (driver.record(id_).status, driver.stored_files()) == ("pending", files)
    del deployer.delete


def test_a_lost_teardown_is_finished_without_a_grace_period(driver, sweep):
    id_ = cancelled(driver)
    teardown = driver.open(Flow.TEARDOWN, {"submission_id": id_})
    sweep.live.add(teardown.run_id)
    assert sweep(after=60) == []
    sweep.lose(teardown)
    assert sweep() == [f"finish tearing down {id_}"]
    assert driver.record(id_).reason.startswith("a request to tear it down")
    assert driver.stored_files() == []


def test_one_that_cannot_be_torn_down_stops_no_other_and_is_tried_again(driver, sweep):
    stuck, other = driver.awarded("tiny/llama", 1), driver.awarded("tiny/second", 1)
    deployer = sweep.platform.deployer

    def refuse(name, generation, delete=deployer.delete):
        if name == driver.service("tiny-llama_v1"):
            raise OSError("a finalizer holds it")
        delete(name, generation)

    deployer.delete = refuse
    assert sweep(after=DAY) == [f"tear down {stuck}", f"tear down {other}"]
    assert (driver.record(stuck).status, driver.record(other).status) == ("rejected", "torndown")
    assert "failed (platform fault). OSError: a finalizer holds it" in driver.log(stuck)
    del deployer.delete
    assert sweep(after=60)[0] == f"finish tearing down {stuck}"
    assert driver.record(stuck).reason.startswith("the end of its grace period")
    assert (driver.stored_files(), deployer.services) == ([], {})


def test_the_top_three_keep_their_artifacts_until_someone_tears_them_down(driver, sweep):
    arena = ArenaBuilder(driver.platform.registry)
    base = driver.awarded("tiny/llama", 9)
    files = driver.stored_files()
    leader = driver.awarded("tiny/second", 9)
    with_leader = driver.stored_files()
    second, third, fourth = map(arena.admit, ("second", "third", "fourth"))
    for id_, wins in ((leader, 9), (second, 8), (third, 7), (fourth, 6)):
        arena.battle(id_, base, "left", wins)
        arena.battle(id_, base, "right", 10 - wins)
        arena.deactivate(id_)
    arena.board()
    assert len(sweep()) == 3, "the made-up ones have no service that runs"
    assert set(sweep(after=DAY)) == {
        f"tear down {fourth}",
        f"release the service of {leader}, and keep its artifacts",
    }
    assert sweep(after=30 * DAY) == []
    assert (driver.record(leader).status, driver.stored_files()) == ("inactive", with_leader)
    assert list(driver.platform.deployer.services) == [driver.service("tiny-llama_v1")]
    assert "its artifacts are kept" in driver.log(leader)
    driver.teardown(leader)
    assert driver.stored_files() == files != with_leader


def test_a_proven_loser_is_not_kept_for_want_of_better_models(driver, sweep):
    arena = ArenaBuilder(driver.platform.registry)
    base, loser = driver.awarded("tiny/llama", 9), driver.awarded("tiny/second", 9)
    arena.battle(loser, base, "right", 20, voter="ann")
    arena.review(min_battles=20, min_pool=1)
    assert sweep(after=DAY) == [f"tear down {loser}"]


def test_a_competition_leaves_the_artifacts_of_earlier_models_alone(driver, sweep):
    arena, earlier = CompetingArena(driver.platform.registry), driver.awarded("tiny/llama", 9)
    files = driver.stored_files()
    arena.open()
    arena.deactivate(earlier)
    assert sweep(after=DAY) == [f"release the service of {earlier}, and keep its artifacts"]
    assert driver.stored_files() == files
