"""A task joins its queue before it defers, and the triggerer only reads."""

from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from audition import stages
from audition.registry.database import Database
from audition.stages.shared.waits import AnyWait, Waiting
from tests.support.deployments import checked
from tests.support.driver import Driver
from tests.support.sweeper import DAY, Sweeper

ONE_JOB = {"memory_gb": 3, "job_memory_gb": 2}
REPOS = ("tiny/llama", "tiny/second", "tiny/third")


class ReadOnlyRegistry(Database):
    def write(self):
        raise AssertionError("the trigger took the write lock")


class ReadOnlyDeployer:
    def __init__(self, deployer):
        self.watch = deployer.watch


def defer(driver, run, name):
    """What the task's trigger would say, each time that it is asked."""
    with pytest.raises(Waiting) as waiting:
        driver.perform(run, name)
    wait = TypeAdapter(AnyWait).validate_json(waiting.value.wait.model_dump_json())
    platform = driver.platform
    registry = ReadOnlyRegistry(f"sqlite:///{platform.settings.home}/registry.db")
    reader = replace(platform, registry=registry, deployer=ReadOnlyDeployer(platform.deployer))
    stage = getattr(stages, name).context(Driver(reader).task(run))
    return lambda: wait.reason(stage)


@pytest.fixture
def queue(make_driver):
    """One job at work, and two that wait."""
    driver = make_driver(capacity=ONE_JOB)
    runs = [checked(driver, repo) for repo in REPOS]
    driver.airflow.live.update(run.run_id for run in runs)
    driver.begin(runs[0], "quantize")
    return driver, runs, [defer(driver, run, "quantize") for run in runs[1:]]


def test_jobs_keep_their_order_however_long_nobody_asks(queue):
    driver, (_, second, third), (second_waits, third_waits) = queue
    assert "place 1" in second_waits()
    assert "place 2" in third_waits()
    driver.let_pass(DAY)  # and the lease of the one at work lapses
    assert second_waits() is None
    with pytest.raises(Waiting, match="place 2"):
        driver.perform(third, "quantize")
    driver.perform(second, "quantize")
    assert third_waits() is None


@pytest.mark.parametrize("end", ["cancelled", "run marked failed", "task marked", "run deleted"])
def test_a_place_that_nobody_waits_in_is_left(queue, end):
    driver, (_, second, _), (_, third_waits) = queue
    if end == "cancelled":
        driver.deactivate(second.submission_id)
    elif end == "run marked failed":
        driver.verdict(second)
    elif end == "task marked":
        driver.airflow.ended_tasks.add((second.run_id, "quantize"))
        assert len(Sweeper(driver)()) == 1
    else:
        driver.airflow.live.remove(second.run_id)
        Sweeper(driver)()
    assert "place 1" in third_waits()


def test_one_that_queues_for_an_artifact_leaves_when_another_takes_it_up(make_driver):
    driver = make_driver(capacity=ONE_JOB)
    busy, first, second = (checked(driver, repo) for repo in (REPOS[1], REPOS[0], REPOS[0]))
    driver.begin(busy, "quantize")
    _, in_the_queue = (defer(driver, run, "quantize") for run in (first, second))
    driver.perform(busy, "quantize")
    driver.begin(first, "quantize")
    assert in_the_queue() is None
    for_the_artifact = defer(driver, second, "quantize")
    assert "building the same artifact" in for_the_artifact()
    assert driver.record(second.submission_id).queue_position is None
    driver.perform(first, "quantize")
    assert for_the_artifact() is None


def test_asking_for_room_to_serve_neither_deletes_nor_starts_a_service(make_driver):
    driver = make_driver(capacity=ONE_JOB)
    first, run = driver.awarded(REPOS[0], 9), driver.register(REPOS[1])
    assert driver.build(run)
    waits = defer(driver, run, "deploy")
    assert "room to serve" in waits()
    driver.deactivate(first)
    before = driver.platform.deployer.inventory()
    assert waits() is None
    assert driver.platform.deployer.inventory() == before
    driver.perform(run, "deploy")
    assert driver.platform.deployer.inventory() != before


def test_the_other_waits_only_read_too(driver):
    run, deployer = driver.register(REPOS[0]), driver.platform.deployer
    assert driver.build(run)
    deployer.script = ["hang"]
    assert defer(driver, run, "wait_ready")() == "the service to start"
    driver.let_pass(DAY)
    assert driver.run_before(run, "start_scorers")
    driver.airflow.down = True
    start = defer(driver, run, "start_scorers")
    assert start() == "Airflow to take the evaluation's run"
    driver.airflow.down = False
    Sweeper(driver).report()
    assert start() is None
    assert defer(driver, run, "safety_sensor")() == "the safety score"


def test_a_paused_dags_tasks_hold_up_no_others(queue):
    driver, _, waits = queue
    driver.airflow.paused = True
    Sweeper(driver)()
    assert [each() for each in waits] == [None, None], "each joins again when its DAG goes on"


def test_a_cleared_task_does_not_queue_behind_those_that_were_cleared_with_it(make_driver):
    driver = make_driver(capacity=ONE_JOB)
    evaluation, other = driver.deploy(driver.register(REPOS[0])), checked(driver, REPOS[1])
    assert driver.stage(evaluation, "m_eval")
    driver.begin(other, "quantize")
    defer(driver, evaluation, "safety")
    with pytest.raises(Waiting, match="place 1"):
        driver.clear(evaluation, "m_eval")
