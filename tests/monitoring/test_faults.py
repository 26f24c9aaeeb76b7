"""Whose fault a failure is counted as. Only the platform's can page anybody."""

import pytest

from audition.errors import ErrorCode, Fault
from audition.registry import runs
from audition.schemas.flow import Flow
from tests.support.endpoint import KEY, EndpointStandIn, error
from tests.support.metrics import scrape


def faults(driver):
    found = scrape(driver.platform)
    return {owner: count for owner in Fault if (count := found[f"faults_total {owner}"])}


def fail_in(driver, run, stage, code):
    with driver.platform.registry.write() as session:
        runs.start_stage(session, run.id, stage, 3)
        runs.end_stage(session, run.id, stage, "It failed.", Fault.PLATFORM, code)
    return driver.verdict(run)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("audition.responders.endpoint.FIRST_PAUSE_SECONDS", 0.001)
    with EndpointStandIn() as server:
        yield server


@pytest.fixture
def endpoint_run(driver, server):
    conf = {"endpoint": server.block, "endpoint_conn_id": "endpoint_provider"}
    return driver.open(Flow.SUBMISSION, conf, KEY)


def test_a_broken_repo_is_counted_once_and_for_good(driver):
    run = driver.register("tiny/missing")
    id_ = driver.finish(run).submission_id
    driver.verdict(run)
    assert faults(driver) == {"submitter": 1}
    driver.finish(driver.redeploy(id_))
    assert driver.teardown(id_).fault == "submitter"
    assert faults(driver) == {"submitter": 2}


@pytest.mark.parametrize(
    ("code", "owner"),
    [
        (ErrorCode.REPLY_TIMED_OUT, "submitter"),
        (ErrorCode.SERVICE_UNREACHABLE, "platform"),
        (ErrorCode.PLATFORM_ERROR, "platform"),
    ],
)
def test_a_slow_model_is_the_submitters_and_a_dead_service_is_ours(driver, code, owner):
    record = fail_in(driver, driver.register("tiny/llama"), "stress_check", code)
    assert (record.fault, faults(driver)) == (owner, {owner: 1})


@pytest.mark.parametrize("status", [400, 401, 503])
def test_an_endpoint_that_fails_after_its_preflight_is_the_submitters(
    driver, server, endpoint_run, status
):
    assert driver.stage(endpoint_run, "preflight")
    server.usual = error(status)
    assert not driver.stage(endpoint_run, "stress_check")
    record = driver.verdict(endpoint_run)
    assert (record.status, record.fault) == ("failed", "submitter")
    assert faults(driver) == {"submitter": 1}


@pytest.mark.parametrize(
    ("code", "owner"),
    [(ErrorCode.SERVICE_UNREACHABLE, "submitter"), (ErrorCode.PLATFORM_ERROR, "platform")],
)
def test_an_evaluation_that_is_cut_short_is_counted_and_ends_no_admission(
    driver, endpoint_run, code, owner
):
    id_ = endpoint_run.submission_id

    def evaluation():
        return driver.open(Flow.EVALUATION, {"submission_id": id_})

    record = fail_in(driver, driver.deploy(endpoint_run), "m_eval", code)
    assert (record.status, record.fault) == ("rejected", owner)
    assert driver.award(evaluation(), 9).admitted
    assert fail_in(driver, evaluation(), "m_eval", code).admitted
    assert faults(driver) == {owner: 2}


def test_a_rejection_is_the_submitters(make_driver, endpoint_run):
    driver = make_driver({"character_minimum": 5})
    assert driver.award(driver.deploy(endpoint_run), 1).status == "rejected"
    assert faults(driver) == {"submitter": 1}
