from types import SimpleNamespace

import pytest

from audition.lifecycle import dispatch
from audition.lifecycle.actions import OPERATOR
from audition.lifecycle.airflow_api import AirflowDown, AirflowRefused
from audition.schemas.spec import Spec


@pytest.fixture
def submit(driver):
    return lambda: driver.platform.lifecycle.submit(OPERATOR, Spec(model_repo="tiny/llama"))


def failing_dispatcher(driver, error, on_try):
    def connect():
        on_try()
        raise error

    return dispatch.Dispatcher(driver.platform.registry, connect)


def test_a_refused_run_says_so_and_is_tried_less_and_less_often(driver, submit, monkeypatch):
    id_, clock, tries = submit(), SimpleNamespace(now=0, monotonic=lambda: clock.now), []
    refusal = AirflowRefused("Airflow refused the login of admin.")
    dispatcher = failing_dispatcher(driver, refusal, lambda: tries.append(clock.now))
    monkeypatch.setattr(dispatch, "time", clock)
    for _ in range(100):
        dispatcher.dispatch_waiting()
        clock.now += 0.25
    assert tries == [0, 0.25, 0.75, 1.75, 3.75, 7.75, 15.75, 23.75]
    assert driver.log(id_).count("Airflow refuses the run") == 1
    assert "admin" not in driver.log(id_)


def test_an_airflow_that_is_down_is_asked_once_for_all(driver, submit):
    ids, tries = [submit() for _ in range(3)], []
    failing_dispatcher(
        driver, AirflowDown("No answer."), lambda: tries.append(1)
    ).dispatch_waiting()
    assert len(tries) == 1
    assert all("Airflow is unavailable" in driver.log(id_) for id_ in ids)


def test_runs_go_over_once_in_order_unless_they_are_no_longer_wanted(driver, submit):
    first, cancelled, last = submit(), submit(), submit()
    driver.deactivate(cancelled)
    driver.platform.dispatcher.dispatch_waiting()
    assert [run.submission_id for run in driver.airflow.started] == [first, last]
    assert driver.platform.dispatcher.waiting() == []


def test_an_evaluation_is_wanted_as_soon_as_its_model_is_deployed(driver):
    run = driver.register("tiny/llama")
    assert driver.run_before(run, "start_scorers")  # and its worker dies
    driver.platform.dispatcher.dispatch_waiting()
    assert [dag_id for dag_id, *_ in driver.airflow.runs] == ["audition_evaluation"]
