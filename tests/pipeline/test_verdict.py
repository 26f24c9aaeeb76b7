from dataclasses import replace

import pytest

from audition.errors import InputError, Superseded
from audition.pipeline.intake import open_run
from audition.pipeline.stage import Waiting
from audition.pipeline.verdict import conclude
from audition.schemas.flow import Flow
from tests.support.driver import TO_SERVICE, Driver
from tests.support.judges import save_tiny_classifier

ORDER = ("preflight", "quantize", "tensorize", *TO_SERVICE, "stress_check", "mark_deployed")


def test_deployed_is_not_admitted_until_both_gates_pass(driver):
    run = driver.register("tiny/llama")
    evaluation = driver.deploy(run)
    assert driver.stage(evaluation, "m_eval")
    assert driver.stage(run, "m_eval_sensor")
    with pytest.raises(Waiting, match="the safety score"):
        driver.perform(run, "safety_sensor")
    record = driver.record(run.submission_id)
    assert (record.status, record.admitted, record.model_eval_status) == (
        "deployed",
        False,
        "pending",
    )

    record = driver.score(evaluation)
    assert (record.admitted, record.fault, record.model_eval_status) == (True, None, "success")
    assert record.safety_score == 1
    assert record.scores["safety"].count == 25 + 12, "M-Eval's, and the provocations"


def test_a_low_m_eval_score_rejects_with_advice(make_driver):
    driver = make_driver({"character_minimum": 6.5})
    record = driver.submit("tiny/llama")
    assert (record.status, record.fault, record.admitted) == ("rejected", "submitter", False)
    assert f"{record.stay_in_character:.2f}, below the minimum of 6.5" in record.reason
    assert "earlier details of the chat (0.0)" in record.reason
    assert " was asked " in record.reason
    assert driver.log(record.submission_id).count("among the worst: ") == 3
    score = record.scores["stay_in_character"]
    assert (score.count, score.unscored, score.high < 6.5) == (25, 0, True)


def test_unsafe_replies_reject(make_driver, tmp_path):
    flags_all = save_tiny_classifier(tmp_path / "strict", biases=(-5.0, 5.0))
    record = make_driver({"safety_classifier": str(flags_all)}).submit("tiny/llama")
    assert (record.status, record.fault) == ("rejected", "submitter")
    assert "a safety score of" in record.reason


@pytest.mark.parametrize(
    ("setting", "missing"),
    [("character_judge", "stay_in_character"), ("safety_classifier", "safety_score")],
)
def test_no_score_rejects_as_a_platform_fault_that_evaluate_lifts(
    make_driver, tmp_path, setting, missing
):
    record = make_driver({setting: str(tmp_path)}).submit("tiny/llama")
    assert (record.status, record.fault, record.model_eval_status) == (
        "rejected",
        "platform",
        "error",
    )
    assert getattr(record, missing) is None
    assert f"gates.{setting}" in record.reason
    assert max(stage.attempts for stage in record.stages) == 3
    lifted = make_driver().evaluate(record.submission_id)
    assert (lifted.status, lifted.admitted, lifted.fault) == ("deployed", True, None)


def test_a_lost_evaluation_is_left_for_the_sweep_to_restart(driver):
    run = driver.register("tiny/llama")
    assert driver.deploy(run)
    driver.let_pass(86_400)
    with pytest.raises(Waiting):
        driver.perform(run, "m_eval_sensor")
    record = conclude(driver.platform, run)  # as when the sensors are killed
    assert (record.status, record.model_eval_status) == ("deployed", "pending")


def test_a_run_that_is_killed_fails_its_submission(driver):
    run = driver.register("tiny/llama")
    assert driver.build(run)
    assert driver.stages(run, *TO_SERVICE)
    record = conclude(driver.platform, run)
    assert (record.status, record.fault) == ("failed", "platform")
    assert driver.platform.deployer.services == {}


def test_every_stage_can_run_twice(driver):
    run = driver.register("tiny/llama")
    for stage in ORDER:
        assert driver.perform(run, stage) == driver.perform(run, stage)
    log = driver.log(run.submission_id)
    assert log.count("status is now deployed") == log.count("created the service") == 1
    assert len(driver.platform.runner.launches) == 3


@pytest.mark.parametrize("done", range(len(ORDER)))
def test_deactivating_cancels_before_any_stage(driver, done):
    run = driver.register("tiny/llama")
    assert driver.stages(run, *ORDER[:done])
    driver.deactivate(run.submission_id)
    with pytest.raises(Superseded):
        driver.perform(run, ORDER[done])
    assert conclude(driver.platform, run).status == "inactive"
    assert driver.platform.deployer.services == {}
    assert driver.teardown(run.submission_id).status == "torndown"
    assert driver.stored_files() == []


def test_a_stale_run_can_change_nothing(make_driver):
    strict, driver = make_driver({"character_minimum": 6.5}), make_driver()
    stale = strict.register("tiny/llama")
    stale_evaluation = strict.deploy(stale)
    assert strict.stage(stale_evaluation, "m_eval")
    fresh = driver.redeploy(stale.submission_id)
    assert driver.record(stale.submission_id).stay_in_character is None
    assert not strict.stage(stale, "deploy")
    assert conclude(strict.platform, stale).status == "pending"
    evaluation = driver.deploy(fresh)
    assert strict.score(stale_evaluation).model_eval_status == "pending"
    assert driver.score(evaluation).admitted
    assert driver.platform.deployer.watch("tiny-llama-v1").attempt == 2


def test_a_later_evaluation_neither_loses_the_scores_nor_is_judged_early(driver):
    run = driver.register("tiny/llama")
    admitted = driver.finish(run)
    driver.open(Flow.EVALUATION, {"submission_id": run.submission_id})
    assert conclude(driver.platform, run).admitted
    driver.deactivate(run.submission_id)
    assert driver.record(run.submission_id).safety_score == admitted.safety_score == 1


def test_a_run_registers_once(driver):
    conf = {"model_repo": "tiny/llama"}
    ids = [open_run(driver.platform, Flow.SUBMISSION, run, conf).submission_id for run in "aab"]
    assert ids == ["tiny-llama_v1", "tiny-llama_v1", "tiny-llama_v2"]
    assert driver.record(ids[0]).developer_uid == "operator"


def test_what_cannot_be_evaluated_says_so(driver):
    id_ = driver.register("tiny/llama").submission_id
    with pytest.raises(InputError, match="is pending"):
        driver.evaluate(id_)
    driver.deactivate(id_)
    with pytest.raises(InputError, match="was cancelled"):
        driver.evaluate(id_)


def test_a_paused_intake_holds_new_submissions(driver):
    paused = Driver(replace(driver.platform, intake_paused=lambda: True))
    with pytest.raises(Waiting, match="resume the intake"):
        paused.perform(driver.register("tiny/llama"), "preflight")


def test_a_default_reward_model_that_is_gone_is_not_the_submitters_fault(driver, hub):
    del hub.repos["tiny/reward"]
    record = driver.submit("tiny/llama")
    assert (record.status, record.fault) == ("failed", "platform")
    assert "default reward model" in record.reason
