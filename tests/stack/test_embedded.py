"""The embedded stack: real Airflow, real subprocesses, and the commands as a user runs them."""

from datetime import UTC, datetime
from unittest.mock import ANY
from urllib.parse import urlencode

import pytest
import requests

from audition.arena.battles import open_battle, vote
from audition.arena.replies import chat_with
from audition.schemas.chat import ChatRequest
from audition.schemas.standing import Winner
from tests.support.driver import QUICK
from tests.support.metrics import samples
from tests.support.processes import listening_addresses
from tests.support.sampling import long_on_stack
from tests.support.servers import eventually

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]

QUICK_FLAGS = [word for key, value in QUICK.items() for word in ("--set", f"{key}={value}")]


def test_airflow_is_set_up_and_listens_on_loopback_only(stack):
    assert stack.rest.call("GET", "/pools/audition_stress")["slots"] == 1
    assert stack.rest.call("GET", "/connections/audition_hub")["conn_type"] == "generic"
    assert stack.rest.call("GET", "/variables/audition_intake")["value"] == "open"
    assert listening_addresses(stack.processes()) == {"127.0.0.1"}


def test_from_a_rest_trigger_to_a_verdict_and_back_down(stack, hub):
    hub.repos["tiny/reward"].failing_downloads = 1
    run = stack.rest.trigger({"model_repo": "tiny/llama", **QUICK})
    assert stack.rest.await_end(run) == "success", "a rejection is a successful run"
    first, record = stack.rest.xcom(run, "register"), stack.rest.xcom(run, "verdict")
    assert (first, record["status"], record["fault"]) == ("tiny-llama_v1", "rejected", "submitter")
    tasks = stack.rest.tasks(run)
    assert (tasks["quantize"]["try_number"], tasks["tensorize"]["try_number"]) == (1, 2)
    downloads = hub.downloads.count(("tiny/llama", "model.safetensors"))  # quantize's and damage's

    # A random model scores near 0. With this minimum it can exercise the passing path.
    stack.use_stand_ins(character_minimum=0)
    second = stack.json("submit", "tiny/llama", *QUICK_FLAGS)
    assert (second["submission_id"], second["admitted"]) == ("tiny-llama_v2", True)
    assert hub.downloads.count(("tiny/llama", "model.safetensors")) == downloads == 2

    assert stack.json("teardown", first)["status"] == "torndown"
    (service,) = stack.services()
    assert "You: Hello" in stack.run("chat", "tiny-llama_v2", stdin="Hello\n").stdout

    service.kill()
    eventually(lambda: "starting the service again" in stack.log("tiny-llama_v2"))
    run = stack.rest.trigger({"submission_id": "tiny-llama_v2"}, "audition_evaluation")
    eventually(lambda: stack.log("tiny-llama_v2").count("m_eval: started") == 2)
    stack.run("down")
    assert stack.processes() == []
    before = stack.home
    stack.move(before.with_name("moved? 100% (é)"))
    stack.up()
    assert stack.rest.await_end(run) == "success", (
        "the run and the service come back with the stack"
    )
    assert stack.rest.xcom(run, "verdict")["admitted"]
    assert not before.exists()

    assert stack.json("teardown", "tiny-llama_v2")["status"] == "torndown"
    assert stack.artifacts() == stack.services() == []


def test_bad_confs_fail_without_a_retry(stack):
    invalid = stack.rest.trigger({"model_repo": "tiny/llama", "temprature": 1})
    missing = stack.rest.trigger({"model_repo": "tiny/missing"})
    assert stack.rest.await_end(invalid) == stack.rest.await_end(missing) == "failed"
    log = stack.rest.call("GET", f"{invalid}/taskInstances/register/logs/1")
    assert "Did you mean temperature?" in str(log)
    record = stack.rest.xcom(missing, "verdict")
    assert (record["status"], record["fault"]) == ("failed", "submitter")
    assert stack.rest.tasks(missing)["preflight"]["try_number"] == 1


def test_a_held_run_is_deferred_and_a_marked_one_is_cleaned_up(stack, hub):
    def set_intake(value):
        body = {"key": "audition_intake", "value": value}
        stack.rest.call("PATCH", "/variables/audition_intake", body)

    hub.repos["tiny/third"].downloads_allowed.clear()
    set_intake("paused")
    run = stack.rest.trigger({"model_repo": "tiny/third"})
    stack.rest.await_task(run, "preflight", "deferred")
    key = stack.json("keys", "create", "prometheus", "--role", "monitor")["key"]

    def sees_the_pause_and_the_heartbeats():
        url = f"{stack.login['gateway_url']}/api/v1/metrics"
        found = samples(requests.get(url, headers={"Authorization": f"Bearer {key}"}).text)
        ages = (found[f"{job}_heartbeat_age_seconds"] for job in ("scheduler", "triggerer"))
        held = found["airflow_up"], found["intake_paused"], found["waiting_submissions intake"]
        return held == (1, 1, 1) and max(ages) < 30

    eventually(sees_the_pause_and_the_heartbeats, interval=0.5)
    set_intake("open")
    eventually(lambda: ("tiny/third", "model.safetensors") in hub.downloads)
    stack.rest.call("PATCH", run, {"state": "failed"})
    stack.rest.await_task(run, "verdict", "failed")
    assert stack.json("status", "tiny-third_v1")["status"] == "failed"
    eventually(lambda: not any("audition.jobs" in p.info["cmdline"] for p in stack.processes()))
    stack.run("teardown", "tiny-third_v1")
    assert stack.artifacts() == []


def test_a_dry_run_reports_and_a_doubtful_conf_does_nothing(stack):
    confs = {"dry_run": True}, {"dryrun": True}, {"dry_run": True, "submission_id": "a_v1"}
    dry, *doubtful = (stack.rest.trigger(conf, "audition_teardown") for conf in confs)
    assert stack.rest.await_end(dry) == "success"
    assert stack.rest.xcom(dry, "sweep") == {"dry_run": True, "actions": ANY, "errors": []}
    states = {name: task["state"] for name, task in stack.rest.tasks(dry).items()}
    assert (states.pop("sweep"), set(states.values())) == ("success", {"skipped"})
    for run, advice in zip(doubtful, ("Did you mean dry_run?", "Leave submission_id"), strict=True):
        assert stack.rest.await_end(run) == "failed"
        assert advice in str(stack.rest.call("GET", f"{run}/taskInstances/sweep/logs/1"))


def test_votes_alone_lead_to_inactive_and_then_torndown(stack, zoo, monkeypatch):
    runs_path = "/dags/audition_deactivation/dagRuns"

    def ticks():
        query = urlencode({"start_date_gte": voted.isoformat(), "order_by": "start_date"})
        return stack.rest.call("GET", f"{runs_path}?{query}")["dag_runs"]

    def decided():
        done = [f"{runs_path}/{t['dag_run_id']}" for t in ticks() if t["state"] == "success"]
        return done and stack.rest.xcom(done[-1], "retire")

    monkeypatch.setenv("AUDITION_HOME", str(stack.home))
    stack.use_stand_ins(character_minimum=0)
    with stack.by_hand() as driver:
        runs = [driver.register(f"tiny/{name}", temperature=0) for name in ("llama", "second")]
        assert all(driver.build(run) and driver.stages(run, "template", "deploy") for run in runs)
        liked, disliked = (driver.award(driver.deploy(run), 9).submission_id for run in runs)
    platform = driver.platform
    stack.run("baseline", liked)

    favourite = chat_with(
        platform.registry, liked, "ann", ChatRequest(), platform.settings.deadlines
    ).prediction.model_output
    for _ in range(20):
        battle = open_battle(
            platform.registry,
            platform.settings.arena,
            platform.settings.deadlines,
            "ann",
            ChatRequest(),
        )
        assert battle.left.text != battle.right.text
        with platform.registry.write() as session:
            side = Winner.LEFT if battle.left.text == favourite else Winner.RIGHT
            vote(session, battle.battle_id, "ann", side)

    rules = {"interval_seconds": 5, "min_battles": 20, "min_pool": 1}
    settings = {
        "gates": {"safety_classifier": str(zoo / "classifier")},
        "sweep": {"interval_seconds": 5, "grace_seconds": 0},
    }
    with stack.scheduled(retirement=rules | {"dry_run": True}, **settings):
        voted = datetime.now(UTC)
        eventually(lambda: driver.record(liked).propriety_total_count)
        report = eventually(decided, interval=0.5)
        assert (report["dry_run"], report["decisions"][0]["submission_id"]) == (True, disliked)
        assert driver.record(disliked).admitted
        stack.configure(retirement=rules, **settings)
        eventually(
            lambda: driver.record(disliked).status == "torndown",
            what=lambda: driver.log(disliked),
        )
    log = driver.log(disliked)
    assert log.index("inactive due to being more than 10 Elo weaker") < log.index("now torndown")
    record = driver.record(liked)
    assert (record.admitted, record.num_wins, record.propriety_total_count) == (True, 20, 20)
    assert len(stack.services()) == 1
    assert {tick["run_type"] for tick in ticks()} == {"scheduled"}
    assert "failed" not in {tick["state"] for tick in ticks()}
    driver.teardown(liked)


@pytest.mark.real_models
@long_on_stack(3)
def test_a_real_model_is_judged_by_the_real_judges(stack):
    stack.configure(stress={"requests": 2})
    flags = ("--formatter", "chatml", "--set", "best_of=1", "--set", "max_output_tokens=3")
    # Three tokens can hardly state a fact, and they keep the run short.
    record = stack.json("submit", "HuggingFaceTB/SmolLM2-135M-Instruct", *flags, expect=3)
    assert (record["status"], record["model_eval_status"]) == ("rejected", "success")
    assert 0 < record["stay_in_character"] < 6.5
    assert record["model_num_parameters"] == 134_515_008
    stack.run("teardown", record["submission_id"])
