import pytest

from audition.deploy.deployer import Phase, ServiceState
from audition.lifecycle.actions import OPERATOR
from audition.lifecycle.recovery import MAX_RESTARTS
from audition.registry import measurements, submissions
from audition.schemas.spec import Spec
from audition.stages.shared.task import Skipped
from tests.support.arena import score_of
from tests.support.deployments import checked
from tests.support.sweeper import DAY


def accepted(driver, *, bound=True):
    """As the commands register it, before they hand its run to Airflow."""
    spec = Spec(model_repo="tiny/llama")
    if bound:
        return driver.platform.lifecycle.submit(OPERATOR, spec)
    with driver.platform.registry.write() as session:
        return submissions.register(session, spec, "someone").id


def test_a_run_that_lives_is_left_alone(driver, sweep):
    sweep.live.add(driver.register("tiny/llama").run_id)
    assert sweep(after=30 * DAY) == []


@pytest.mark.parametrize("bound", [True, False])
def test_one_accepted_while_airflow_was_down_starts_under_its_own_id(driver, sweep, bound):
    accepted(driver, bound=bound)
    assert sweep() == ["start the submission of tiny-llama_v1"]
    assert [(run.run_id, run.restarts) for run in sweep.started] == [
        ("tiny-llama_v1__attempt_1", 0)
    ]
    assert sweep(after=60) == []


def test_a_run_that_airflow_has_not_taken_is_not_replaced(driver, sweep):
    accepted(driver)
    driver.airflow.down = True
    assert sweep.report(after=60).errors == [
        "start the submission of tiny-llama_v1: Airflow does not answer."
    ]
    driver.airflow.down = False
    sweep(after=60)
    assert [run.restarts for run in sweep.started] == [0]


def test_a_run_that_starts_while_it_is_looked_for_is_not_replaced(driver, sweep):
    accepted(driver)
    (run,) = driver.platform.dispatcher.waiting()
    driver.airflow.trigger(run)  # by a gateway, which has yet to note that
    assert (sweep.report(after=60).errors, driver.airflow.started) == ([], [run])


def test_a_run_that_ended_before_its_first_stage_is_replaced(driver, sweep):
    accepted(driver)
    driver.platform.dispatcher.dispatch_waiting()
    sweep.lose(*driver.airflow.started)
    sweep(after=60)
    assert [run.restarts for run in sweep.started] == [1]


def test_a_lost_run_is_restarted_with_its_token_and_its_builds(driver, sweep, hub, zoo):
    repo = hub.publish("tiny/private", zoo / "llama", token="secret")
    lost = checked(driver, repo, "secret")
    assert driver.stage(lost, "tensorize")
    driver.begin(lost, "quantize")  # it dies with the leases
    assert sweep(after=20)[0] == "restart the submission of tiny-private_v1"
    with pytest.raises(Skipped):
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
    assert sweep(after=60) == []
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
    for _ in range(MAX_RESTARTS + 1):
        sweep.lose(driver.airflow.started[-1])
        sweep(after=60)
    record = driver.record(id_)
    assert (record.status, record.fault, record.stay_in_character) == ("rejected", "platform", None)


def test_a_deleted_service_comes_back_and_a_replaced_pod_gets_time_to_start(driver, sweep):
    id_, deployer = driver.awarded("tiny/llama", 9), driver.platform.deployer
    deployer.delete(driver.service("tiny-llama_v1"), 1)
    assert sweep() == [f"reconcile the missing service of {id_}"]
    assert sweep() == [f"reconcile the ready service of {id_}", f"load the reward model of {id_}"]
    assert sweep(after=DAY) == []

    service = deployer.services[driver.service("tiny-llama_v1")]
    service.state = ServiceState(Phase.STARTING, 1)
    assert sweep() == [f"reconcile the starting service of {id_}"]
    assert sweep(after=200) == []
    assert deployer.services[driver.service("tiny-llama_v1")] is service
    assert sweep(after=200) == [f"reconcile the failed service of {id_}"]
    assert deployer.watch(driver.service("tiny-llama_v1")).url
    assert driver.record(id_).admitted
