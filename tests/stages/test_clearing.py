"""Tasks that someone clears in Airflow."""

import logging

import pytest

from audition.errors import FinalError, InputError, PlatformError
from audition.schemas.flow import Flow
from audition.stages.shared.task import Skipped, Try
from tests.support import dags


def tries(driver, id_):
    return {stage.name: stage.attempts for stage in driver.record(id_).stages}


def test_a_failed_stage_gets_all_its_tries_again(driver, hub):
    hub.repos["tiny/reward"].failing_downloads = 4
    run = driver.register("tiny/llama")
    assert not driver.build(run)
    with pytest.raises(PlatformError):
        driver.perform(run, "tensorize", Try(4, last=6))
    assert "tensorize: try 4 of 6 failed, retrying" in driver.log(run.submission_id)
    driver.perform(run, "tensorize", Try(5, last=6))
    assert not any(stage.error_code for stage in driver.record(run.submission_id).stages)
    assert driver.finish(run).admitted


def test_every_stage_runs_again_while_the_model_is_being_judged(driver):
    run = driver.register("tiny/llama")
    evaluation, id_ = driver.deploy(run), run.submission_id
    before, built = tries(driver, id_), driver.record(id_).quantization
    for name in before:
        driver.clear(run, name)
        assert driver.record(id_).quantization == built
    assert tries(driver, id_) == dict.fromkeys(before, 2)
    assert driver.award(evaluation, 9).admitted
    assert len(driver.airflow.started) == 1


@pytest.mark.parametrize("first", [Flow.SUBMISSION, Flow.EVALUATION])
def test_a_stress_check_that_then_fails_fails_the_submission(make_driver, first):
    run = make_driver().register("tiny/llama")
    assert make_driver().deploy(run)
    strict = make_driver(stress={"max_median_seconds": 1e-6})
    with pytest.raises(InputError):
        strict.clear(run, "stress_check")
    ending = strict.current(first, run.submission_id)
    record = strict.verdict(run) if first is Flow.SUBMISSION else strict.award(ending, 9)
    assert (record.status, record.model_eval_status) == ("failed", None)


def test_a_cleared_gate_measures_again_and_a_retried_one_does_not(driver, make_driver, tmp_path):
    evaluation = driver.deploy(driver.register("tiny/llama"))
    assert driver.stage(evaluation, "m_eval")
    driver.perform(evaluation, "m_eval", Try(2))
    assert len(driver.jobs("m_eval")) == 1
    broken = make_driver({"character_judge": str(tmp_path)})
    with pytest.raises(PlatformError):
        broken.perform(evaluation, "m_eval", Try(3, last=5))
    driver.perform(evaluation, "m_eval", Try(4, last=5))
    assert len(driver.jobs("m_eval")) == 3


def test_a_stress_check_that_is_marked_as_successful_deploys_nothing(driver):
    run = driver.register("tiny/llama")
    assert driver.run_before(run, "stress_check")
    assert not driver.stage(run, "mark_deployed")
    assert "The stress check has not run" in driver.verdict(run).reason


@pytest.mark.parametrize("end", ["admitted", "rejected", "failed", "redeployed"])
def test_once_it_has_ended_no_task_changes_anything(make_driver, caplog, end):
    driver = make_driver({"character_minimum": 6.5 * (end == "rejected")})
    run = driver.register("tiny/missing" if end == "failed" else "tiny/llama")
    id_ = driver.finish(run).submission_id
    runs = filter(None, [run, driver.current(Flow.EVALUATION, id_)])
    if end == "redeployed":
        driver.redeploy(id_)
    before = driver.record(id_), driver.log(id_), driver.platform.deployer.inventory()
    caplog.set_level(logging.WARNING)
    for each in runs:
        for name in dags.upstream(each.flow, "admitted"):
            caplog.clear()
            try:
                driver.clear(each, name)
            except Skipped as skipped:
                logging.warning(skipped)
            except FinalError:
                assert (name, end) == ("verdict", "failed")
            assert f"audition redeploy {id_}" in caplog.text, name
    assert (driver.record(id_), driver.log(id_), driver.platform.deployer.inventory()) == before
    assert driver.stage(run, "admitted") == (end in ("admitted", "redeployed"))
    assert driver.stage(run, "rejected") == (end == "rejected")


def test_a_cancelled_submissions_finished_stage_stays_as_it_was(driver):
    run = driver.register("tiny/llama")
    assert driver.build(run)
    driver.deactivate(run.submission_id)
    before = driver.record(run.submission_id)
    with pytest.raises(Skipped, match=r"is now inactive.*redeploy it"):
        driver.clear(run, "quantize")
    assert driver.record(run.submission_id) == before


def test_a_teardown_whose_last_task_died_after_its_work_succeeds_on_the_retry(driver):
    id_ = driver.submit("tiny/llama").submission_id
    run = driver.open(Flow.TEARDOWN, {"submission_id": id_})
    assert driver.finish_teardown(run)
    log = driver.log(id_)
    driver.perform(run, "mark_torndown", Try(2))
    with pytest.raises(Skipped, match="changes nothing"):
        driver.clear(run, "mark_torndown")
    assert driver.log(id_) == log
