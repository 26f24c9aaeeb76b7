"""What an operator who has only Airflow can see and do, through the API that its UI calls."""

from types import SimpleNamespace
from urllib.parse import quote

import pytest
import requests

from tests.support.browser import Visitor
from tests.support.driver import QUICK
from tests.support.servers import eventually

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]


def outcomes(stack, run):
    tasks = stack.rest.tasks(run)
    return tasks["admitted"]["state"], tasks["rejected"]["state"]


def test_logs_outcomes_links_clearing_and_a_redeploy(stack, hub, zoo):
    rest, repo = stack.rest, hub.publish("ui/tiny", zoo / "second")
    hub.repos[repo].downloads_allowed.clear()
    run = rest.trigger({"model_repo": repo, **QUICK})

    # A job's output comes while it runs, and so does the link.
    eventually(lambda: (repo, "model.safetensors") in hub.downloads)
    eventually(lambda: "downloading model.safetensors" in rest.log(run, "quantize"))
    assert rest.tasks(run)["quantize"]["state"] == "running"
    page = f"{stack.login['gateway_url']}/console/submissions/ui-tiny_v1"
    assert rest.links(run, "quantize") == {"Submission in the console": page}

    # While it is under way, clearing tries again from there.
    rest.await_task(run, "tensorize", "success")
    rest.clear(run, "preflight")
    rest.await_task(run, "preflight", "success")
    hub.repos[repo].downloads_allowed.set()
    assert rest.await_end(run) == "success"
    record = rest.xcom(run, "verdict")
    tries = {stage["name"]: stage["attempts"] for stage in record["stages"]}
    assert (record["status"], record["attempt"]) == ("rejected", 1)
    assert (tries["preflight"], tries["quantize"], tries["deploy"]) == (2, 2, 1)

    assert "the scheme is w8a16" in rest.log(run, "quantize")
    assert "p50" in rest.log(run, "stress_check")
    assert "below the minimum" in rest.log(run, "verdict")
    assert outcomes(stack, run) == ("skipped", "success")
    assert rest.call("GET", run)["note"].startswith("**rejected**")
    link = rest.links(run, "start_scorers")["The evaluation's run"]
    evaluation = link.removeprefix(stack.login["airflow_url"]).replace("/runs/", "/dagRuns/")
    assert rest.await_end(evaluation) == "success"
    assert outcomes(stack, evaluation) == ("skipped", "success")
    assert "stay_in_character is" in rest.log(evaluation, "m_eval")

    # Once it has ended, it changes nothing.
    before = stack.json("status", "ui-tiny_v1"), stack.log("ui-tiny_v1")
    rest.clear(run, "stress_check")
    assert rest.await_end(run) == "success"
    assert "audition redeploy ui-tiny_v1" in rest.log(run, "stress_check")
    assert (stack.json("status", "ui-tiny_v1"), stack.log("ui-tiny_v1")) == before
    assert outcomes(stack, run) == ("skipped", "success")

    stack.use_stand_ins(character_minimum=0)
    again = rest.trigger({"submission_id": "ui-tiny_v1"})
    assert rest.await_end(again) == "success"
    record = rest.xcom(again, "verdict")
    assert (record["admitted"], record["attempt"]) == (True, 2)
    assert outcomes(stack, again) == ("success", "skipped")
    assert rest.call("GET", again)["note"].startswith("**admitted**")

    key = stack.json("keys", "create", "ui", "--role", "admin")["key"]
    shown = Visitor(SimpleNamespace(url=stack.login["gateway_url"]), key).get(page).text
    for each in (again, "/dags/audition_evaluation/dagRuns/ui-tiny_v1__attempt_2"):
        dag, _, run_id = each.partition("/dagRuns/")
        assert f"{dag}/runs/{quote(run_id, safe='')}" in shown
        assert requests.get(rest.url + each, headers=rest.headers).ok

    stack.run("teardown", "ui-tiny_v1")


def test_a_dry_run_says_what_and_why_and_a_sweep_has_no_link(stack):
    with stack.by_hand() as driver:
        store = driver.platform.stores["model"]
    store.write("abc-w8a16-f1-0a1b2c3d/weights", b"data")
    run = stack.rest.trigger({"dry_run": True}, "audition_teardown")
    assert stack.rest.await_end(run) == "success"
    log = stack.rest.log(run, "sweep")
    assert "Dry run: delete the orphan files in" in log
    assert "because the registry has no such artifact" in log
    assert [stack.rest.links(run, task) for task in stack.rest.tasks(run)] == [{}] * 5
    store.delete("abc-w8a16-f1-0a1b2c3d/")


def test_a_run_with_no_model_fails_at_once_and_says_what_is_missing(stack):
    run = stack.rest.trigger({})
    assert stack.rest.await_end(run) == "failed"
    assert stack.rest.tasks(run)["register"]["try_number"] == 1
    assert "model_repo: is required" in stack.rest.log(run, "register")
    assert stack.rest.links(run, "register") == {}
    assert outcomes(stack, run) == ("skipped", "skipped")
