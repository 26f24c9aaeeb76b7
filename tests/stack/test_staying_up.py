"""The embedded stack under a burst of requests, dead components, a typing mistake and time."""

import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode

import pytest
import requests

from audition import ChatRequest, Client
from audition.registry import runs, submissions
from audition.schemas.flow import Flow
from audition.stack.components import COMMANDS
from audition.stack.retention import delete_old_runs
from tests.support.driver import QUICK
from tests.support.servers import eventually

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]


def components(stack):
    return {name: stack.component(name) for name in COMMANDS}


def test_fifty_triggers_at_once_are_accepted_and_all_end(stack):
    def keep_the_ui_open():
        while not done.wait(0.5):
            stack.rest.call("GET", "/dags/~/dagRuns?limit=50")

    def trigger(number):
        time.sleep(number / 200)  # it takes one request arriving while another writes
        return stack.rest.trigger({"dry_run": True}, "audition_teardown")

    before, done = components(stack), threading.Event()
    at_work = stack.rest.trigger({"model_repo": "tiny/second", **QUICK})
    with ThreadPoolExecutor(51) as threads:
        ui = threads.submit(keep_the_ui_open)
        try:
            burst = list(threads.map(trigger, range(50)))
            assert {stack.rest.await_end(run) for run in (*burst, at_work)} == {"success"}
        finally:
            done.set()
        ui.result()
    assert len(set(burst)) == 50
    assert components(stack) == before
    assert not [log for log in stack.home.glob("logs/*") if "is locked" in log.read_text()]
    stack.run("teardown", stack.rest.xcom(at_work, "register"))


def test_dead_components_come_back_and_the_others_and_the_models_are_left_alone(stack):
    stack.use_stand_ins(character_minimum=0)
    with stack.by_hand() as driver:
        id_ = driver.awarded("tiny/second", 9)
    (first,) = stack.services()
    first.kill()  # so that the service is the monitor's own child
    url = eventually(lambda: stack.services() and first not in stack.services() and _url(driver))
    assert requests.get(url).ok
    assert requests.get("http://" + url.rpartition("@")[2]).status_code == 401

    services, before = stack.services(), components(stack)
    for name in ("scheduler", "monitor"):
        before[name].kill()
    eventually(lambda: "scheduler" in stack.health().json()["down"])
    eventually(lambda: stack.health().ok, interval=0.5)
    before["supervisor"].kill()
    eventually(lambda: stack.component("supervisor") not in (None, before["supervisor"]))

    after = components(stack)
    assert {n for n in COMMANDS if after[n] != before[n]} == {"scheduler", "monitor", "supervisor"}
    assert stack.services() == services
    key = stack.json("keys", "create", "survivor", "--role", "admin")["key"]
    assert Client(stack.login["gateway_url"], key).chat(id_, ChatRequest())
    assert stack.json("teardown", id_)["status"] == "torndown"


def _url(driver):
    states = map(driver.platform.deployer.watch, driver.platform.deployer.inventory())
    return next((state.url for state in states), None)


def test_a_submission_waits_for_a_mistake_in_the_settings_to_be_mended(stack):
    key = stack.json("keys", "create", "patient")["key"]
    client = Client(stack.login["gateway_url"], key)
    with stack.by_hand() as driver:
        (stack.home / "audition.toml").write_text("[stress]\nrequets = 'a secret'\n")
        id_ = client.submit("tiny/absent").submission_id
        with driver.platform.registry.read() as session:
            first = runs.current(session, Flow.SUBMISSION, submissions.get(session, id_))
        run = f"/dags/audition_submission/dagRuns/{first.run_id}"
        eventually(lambda: "mistake in the settings" in driver.log(id_))
        eventually(lambda: requests.get(stack.rest.url + run, headers=stack.rest.headers).ok)
        stack.rest.await_task(run, "register", "deferred")
        assert client.record(id_).status == "pending"
        assert "Did you mean requests?" in stack.run("status", expect=2).stderr

        stack.use_stand_ins()
        record = client.wait(id_, timeout=300)
    assert (record.status, record.fault) == ("failed", "submitter"), "preflight has run"
    assert stack.rest.tasks(run)["register"]["try_number"] == 1
    assert "restart" not in driver.log(id_)
    assert "a secret" not in driver.log(id_)


def test_old_scheduled_runs_go_and_triggered_ones_stay(stack):
    def ids(run_type):
        query = urlencode({"run_type": run_type, "state": "success", "limit": 100})
        found = stack.rest.call("GET", f"/dags/audition_teardown/dagRuns?{query}")["dag_runs"]
        return {run["dag_run_id"] for run in found}

    def folders():
        found = stack.home.glob("airflow/logs/dag_id=audition_teardown/*")
        return {folder.name.removeprefix("run_id="): folder for folder in found}

    triggered = stack.rest.trigger({"dry_run": True}, "audition_teardown")
    with stack.scheduled(sweep={"interval_seconds": 1}):
        eventually(lambda: len(ids("scheduled")) > 2, interval=0.5)
    assert stack.rest.await_end(triggered) == "success"
    oldest, *recent = sorted(ids("scheduled"))
    manual = ids("manual")

    with closing(sqlite3.connect(stack.home / "airflow/airflow.db", timeout=60)) as db:
        for run_id in (oldest, *manual):
            with db:
                for table, column in (("dag_run", "end_date"), ("log", "dttm")):
                    query = f"UPDATE {table} SET {column} = '2020-01-01 00:00:00.000000'"
                    db.execute(f"{query} WHERE run_id = ?", [run_id])
            os.utime(folders()[run_id], (0, 0))
        delete_old_runs(stack.home, 3)
        for table in ("dag_run", "task_instance", "xcom", "log"):
            query = f"SELECT run_id FROM {table} WHERE dag_id = 'audition_teardown'"
            left = {run_id for (run_id,) in db.execute(query)}
            assert oldest not in left, table
            assert left >= {recent[0], triggered.rpartition("/")[2]}, table
    assert oldest not in folders()
    assert folders().keys() >= {*recent, *manual}
    assert ids("manual") == manual
