import pytest
from typer.testing import CliRunner

from audition.cli import options
from audition.cli.app import app
from audition.cli.backends.local import LocalSubmissions
from audition.errors import PlatformError, Superseded
from audition.pipeline.intake import open_run
from audition.schemas.flow import Flow
from audition.schemas.spec import Spec
from audition.stack.control import Control


class SlowAirflow:
    """Accepts runs, and starts none."""

    url = "http://airflow.test"
    paused = down = False

    def get(self, *path):
        return {"is_paused": self.paused}

    def trigger(self, dag_id, run_id, conf):
        if self.down:
            raise PlatformError("Airflow does not answer.")


@pytest.fixture
def airflow():
    return SlowAirflow()


@pytest.fixture
def control(driver, airflow):
    control = Control(driver.platform.settings, print)
    control.connect = lambda: airflow
    return control


def test_a_run_that_starts_late_cannot_touch_a_later_attempt(control, driver):
    id_ = control.submit(Spec(model_repo="tiny/llama"), None).submission_id
    teardown = control.start(Flow.TEARDOWN, id_)
    control.redeploy(id_, None)
    late = open_run(driver.platform, Flow.TEARDOWN, teardown.run_id, {"submission_id": id_})
    with pytest.raises(Superseded):
        driver.perform(late, "delete_service")
    assert control.record(id_).status == "pending"


@pytest.mark.parametrize(("minimum", "status"), [(0, 0), (6.5, 3)])
@pytest.mark.parametrize("inactive", [False, True])
def test_evaluate_exits_by_its_scores(make_driver, airflow, monkeypatch, minimum, status, inactive):
    driver = make_driver({"character_minimum": minimum})
    run = driver.register("tiny/llama")
    assert driver.deploy(run)
    if inactive:
        driver.deactivate(run.submission_id)
    backend = LocalSubmissions(driver.platform.settings)
    backend.control.connect = lambda: airflow
    airflow.run_state = lambda dag_id, run_id: (
        driver.score(
            open_run(driver.platform, Flow.EVALUATION, run_id, {"submission_id": run.submission_id})
        )
        and "success"
    )
    monkeypatch.setattr(options, "submissions", lambda: backend)
    monkeypatch.setenv("AUDITION_GATES__CHARACTER_MINIMUM", str(minimum))
    assert CliRunner().invoke(app, ["evaluate", run.submission_id]).exit_code == status


def test_a_run_that_cannot_start_does_not_stay_pending(control, airflow):
    airflow.paused = True
    with pytest.raises(PlatformError, match="is paused"):
        control.submit(Spec(model_repo="tiny/llama"), None)
    assert control.records() == []
    airflow.paused, airflow.down = False, True
    with pytest.raises(PlatformError, match="does not answer"):
        control.submit(Spec(model_repo="tiny/llama"), None)
    assert [(r.status, r.fault) for r in control.records()] == [("failed", "platform")]


def test_a_model_with_no_verdict_still_awaits_one_when_evaluate_cannot_start(
    control, driver, airflow
):
    id_ = driver.deploy(driver.register("tiny/llama")).submission_id
    airflow.down = True
    with pytest.raises(PlatformError, match="does not answer"):
        control.start(Flow.EVALUATION, id_)
    assert control.record(id_).model_eval_status == "pending"
