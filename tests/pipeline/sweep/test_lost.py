from dataclasses import replace

import pytest

from audition.deploy.deployer import Phase, ServiceState
from audition.errors import Superseded
from audition.pipeline.intake import begin
from audition.pipeline.stage import MAX_RESTARTS, Run, poll
from audition.pipeline.stages import STAGES
from audition.registry import measurements, runs, submissions
from audition.schemas.flow import Flow
from audition.schemas.spec import Spec
from tests.support.arena import score_of
from tests.support.deployments import checked
from tests.support.sweeper import DAY


def accepted(driver, *, bound=True):
    """As the commands register it, before they ask Airflow for its run."""
    with driver.platform.registry.write() as session:
        submission = submissions.register(session, Spec(model_repo="tiny/llama"), "someone")
        run_id = runs.attempt_run_id(submission)
        return begin(session, Flow.SUBMISSION, run_id, submission) if bound else None


def test_a_run_that_lives_or_has_just_been_registered_is_left_alone(driver, sweep):
    sweep.live.add(driver.register("tiny/llama").run_id)
    assert sweep(after=30 * DAY) == []
    accepted(driver)
    accepted(driver, bound=False)
    assert sweep() == []


@pytest.mark.parametrize("bound", [True, False])
def test_one_accepted_while_airflow_was_down_starts_under_its_own_id(driver, sweep, bound):
    accepted(driver, bound=bound)
    assert sweep(after=60) == ["start the submission of tiny-llama_v1"]
    assert [(run.run_id, run.restarts) for run in sweep.started] == [
        ("tiny-llama_v1__attempt_1", 0)
    ]
    assert sweep(after=60) == []


def test_a_run_that_starts_while_it_is_looked_for_is_not_replaced(driver, sweep):
    run = accepted(driver)
    answers = iter([False, True])
    sweep.live.add(run.run_id)
    sweep.platform = replace(sweep.platform, is_live=lambda *_: next(answers))
    report = sweep.report(after=60)
    assert (report.actions, report.errors, sweep.started) == ([], [], [])


def test_a_run_that_ended_before_its_first_stage_is_replaced(driver, sweep):
    sweep.lose(accepted(driver))
    sweep(after=60)
    assert [run.restarts for run in sweep.started] == [1]


def test_a_lost_run_is_restarted_with_its_token_and_its_builds(driver, sweep, hub, zoo):
    repo = hub.publish("tiny/private", zoo / "llama", token="secret")
    lost = checked(driver, repo, "secret")
    assert driver.stage(lost, "tensorize")
    assert poll(Run(driver.platform, lost, STAGES["quantize"])) is None  # it dies with the leases
    assert sweep(after=20)[0] == "restart the submission of tiny-private_v1"
    with pytest.raises(Superseded):
        driver.perform(lost, "quantize")
    record = driver.award(driver.deploy(sweep.started[0]), 9)
    assert (record.admitted, record.attempt, len(driver.jobs("tensorize"))) == (True, 1, 1)


def test_a_run_that_keeps_getting_lost_fails_as_the_platforms_fault(driver, sweep):
    id_ = driver.register("tiny/llama").submission_id
    for _ in range(MAX_RESTARTS):
        assert sweep(after=60) == [f"restart the submission of {id_}"]
        sweep.lose(sweep.started[-1])
    assert sweep(after=60) == [f"give up on the submission of {id_}"]
    record = driver.record(id_)
    assert (record.status, record.fault) == ("failed", "platform")
    driver.redeploy(id_)
    assert sweep(after=60) == [f"restart the submission of {id_}"], "a new attempt counts anew"


def test_a_submitters_fault_is_not_run_again(driver, sweep):
    run = driver.register("tiny/missing")
    assert not driver.stage(run, "preflight")
    sweep(after=60)
    record = driver.record(run.submission_id)
    assert (record.status, record.fault, sweep.started) == ("failed", "submitter", [])


def test_a_lost_evaluation_goes_on_from_the_score_that_it_had(driver, sweep):
    lost = driver.deploy(driver.register("tiny/llama"))
    assert sweep(after=60) == ["start the evaluation of tiny-llama_v1"]
    with driver.platform.registry.write() as session:
        measurements.add(
            session, lost.id, measurements.CHARACTER, 7, score_of([7]).model_dump(mode="json")
        )
    assert driver.stage(lost, "m_eval")
    sweep.lose(lost)
    assert sweep(after=60) == ["restart the evaluation of tiny-llama_v1"]
    assert driver.score(sweep.started[-1]).admitted
    assert (len(driver.jobs("m_eval")), len(driver.jobs("safety"))) == (0, 1)


def test_a_model_whose_evaluations_keep_getting_lost_is_not_blamed(driver, sweep):
    id_ = driver.deploy(driver.register("tiny/llama")).submission_id
    for _ in range(MAX_RESTARTS + 2):
        sweep(after=60)
        sweep.lose(sweep.started[-1])
    record = driver.record(id_)
    assert (record.status, record.fault, record.stay_in_character) == ("rejected", "platform", None)


def test_a_deleted_service_comes_back_and_a_replaced_pod_gets_time_to_start(driver, sweep):
    id_, deployer = driver.awarded("tiny/llama", 9), driver.platform.deployer
    deployer.delete("tiny-llama-v1", 1)
    assert sweep() == [f"tend the missing service of {id_}"]
    assert sweep() == [f"tend the ready service of {id_}"]
    assert sweep(after=DAY) == []

    service = deployer.services["tiny-llama-v1"]
    service.state = ServiceState(Phase.STARTING, 1)
    assert sweep() == [f"tend the starting service of {id_}"]
    assert sweep(after=200) == []
    assert deployer.services["tiny-llama-v1"] is service
    assert sweep(after=200) == [f"tend the failed service of {id_}"]
    assert deployer.watch("tiny-llama-v1").url
    assert driver.record(id_).admitted
