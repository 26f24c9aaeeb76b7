"""Runs that are triggered in Airflow ask the same lifecycle as the CLI and the gateway."""

import pytest

from audition.errors import ErrorCode, InputError
from audition.lifecycle.actions import OPERATOR
from audition.schemas.flow import Flow
from audition.schemas.spec import Spec
from tests.support import dags


def form(**filled):
    params = dags.parsed()["dags"]["audition_submission"]["params"]
    return {name: param["value"] for name, param in params.items()} | filled


@pytest.mark.parametrize("conf", [dict, form, lambda: form(model_repo=" ")])
def test_no_model_says_what_is_missing(driver, conf):
    with pytest.raises(InputError, match="model_repo: is required") as refused:
        driver.open(Flow.SUBMISSION, conf())
    assert "or a submission_id to redeploy" in str(refused.value)


def test_a_submission_id_redeploys_once_with_the_settings_that_it_has(driver):
    id_ = driver.awarded("tiny/llama", 9)
    with pytest.raises(InputError, match="A redeploy keeps the settings"):
        driver.open(Flow.SUBMISSION, form(submission_id=id_, temperature=0.5))
    assert driver.record(id_).admitted
    for _ in range(2):  # as when the task is tried again
        run = driver.open(Flow.SUBMISSION, form(submission_id=f" {id_} "), run_id="manual")
    record = driver.finish(run)
    assert (record.admitted, record.attempt, record.best_of) == (True, 2, 2)


def test_a_pending_one_is_taken_over_only_if_no_run_is_at_work_on_it(driver):
    id_ = driver.platform.lifecycle.submit(OPERATOR, Spec(model_repo="tiny/llama"))
    run = driver.open(Flow.SUBMISSION, {"submission_id": id_})
    driver.airflow.live.add(run.run_id)
    with pytest.raises(InputError) as refused:
        driver.open(Flow.SUBMISSION, {"submission_id": id_})
    assert (refused.value.code, run.attempt) == (ErrorCode.ALREADY_PENDING, 1)
    driver.platform.dispatcher.dispatch_waiting()
    assert driver.airflow.started == []


def test_a_second_evaluation_is_refused(driver):
    evaluation = driver.deploy(driver.register("tiny/llama"))
    with pytest.raises(InputError) as refused:
        driver.open(Flow.EVALUATION, {"submission_id": evaluation.submission_id})
    assert refused.value.code == ErrorCode.ALREADY_EVALUATING
    assert driver.award(evaluation, 9).admitted


def as_a_parent_dag_sends(conf):
    """Through the function with which TriggerDagRunOperator adds to it."""
    from airflow.providers.standard.utils import openlineage

    sent = openlineage._inject_openlineage_parent_info_to_dagrun_conf(conf, {"parentRunId": "1"})
    assert sent.keys() > conf.keys()
    return sent


def test_a_parent_dags_lineage_is_no_part_of_the_request(driver):
    run = driver.open(Flow.SUBMISSION, as_a_parent_dag_sends({"model_repo": "tiny/llama"}))
    assert driver.record(run.submission_id).model_repo == "tiny/llama"
    assert driver.scheduled_task(**as_a_parent_dag_sends({"dry_run": True})).is_dry_run()
    with pytest.raises(InputError, match="dryrun: unknown key"):
        driver.scheduled_task(**as_a_parent_dag_sends({"dryrun": True})).is_dry_run()


def test_a_token_in_a_runs_conf_is_refused_unquoted(driver):
    with pytest.raises(InputError, match=r"hf_token: .* hub_conn_id") as refused:
        driver.open(Flow.SUBMISSION, {"model_repo": "tiny/llama", "hf_token": "pasted"})
    assert "pasted" not in str(refused.value)
    run = driver.open(Flow.SUBMISSION, form(model_repo="tiny/llama", hf_token="", platform="vllm"))
    assert run.submission_id == "tiny-llama_v1"
