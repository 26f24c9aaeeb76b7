"""House rules for every DAG. Airflow is imported in a process of its own, with its own home."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from audition.pipeline.stages import STAGES
from audition.schemas.flow import DAG_IDS, Flow
from audition.schemas.spec import GenerationParams, Spec
from audition.stack.project import airflow_settings
from audition.system.version import VERSION

_DESCRIBE = """
import json, runpy, sys
dags = [runpy.run_path(file)["dag"] for file in sys.argv[1:]]
print(json.dumps({
    "modules": sorted(sys.modules),
    "dags": {dag.dag_id: {
        "doc": dag.doc_md,
        "tags": sorted(dag.tags),
        "every": getattr(dag.timetable, "delta", None) and dag.timetable.delta.total_seconds(),
        "piles_up": dag.catchup or dag.max_active_runs > 1,
        "params": {name: dag.params.get_param(name).dump() for name in dag.params},
        "tasks": {task.task_id: {
            "kind": type(task).__name__,
            "after": sorted(task.upstream_task_ids),
            "timeout": bool(task.execution_timeout),
            "pool": task.pool,
            "teardown": task.is_teardown and task.on_failure_fail_dagrun,
        } for task in dag.tasks},
    } for dag in dags},
}))
"""


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    files = (Path(__file__).parents[2] / "dags").glob("*.py")
    home = str(tmp_path_factory.mktemp("airflow"))
    env = os.environ | {"AIRFLOW_HOME": home, "AUDITION_HOME": home}
    env["AUDITION_RETIREMENT__INTERVAL_SECONDS"] = "77"
    output = subprocess.check_output([sys.executable, "-c", _DESCRIBE, *files], env=env)
    return json.loads(output.splitlines()[-1])


def test_each_dag_is_known_and_documented(parsed):
    assert set(parsed["dags"]) == set(DAG_IDS)
    assert all(dag["doc"] for dag in parsed["dags"].values())


def test_parsing_imports_nothing_heavy(parsed):
    heavy = {
        "torch",
        "transformers",
        "huggingface_hub",
        "kubernetes",
        "boto3",
        "audition.pipeline",
        "audition.arena",
    }
    assert not heavy & set(parsed["modules"])


def test_every_task_has_a_timeout_a_known_pool_and_a_stage(parsed):
    pools = {pool["name"] for pool in airflow_settings()["pools"]} | {"default_pool"}
    tasks = [item for dag in parsed["dags"].values() for item in dag["tasks"].items()]
    assert all(task["timeout"] and task["pool"] in pools for _, task in tasks)
    assert {name for name, task in tasks if task["kind"] in ("Stage", "Sensor")} == set(STAGES)


def test_the_submission_graph(parsed):
    tasks = parsed["dags"]["audition_submission"]["tasks"]
    assert {name: task["after"] for name, task in tasks.items()} == {
        "register": [],
        "preflight": ["register"],
        "quantize": ["preflight"],
        "tensorize": ["preflight"],
        "template": ["quantize", "tensorize"],
        "deploy": ["template"],
        "wait_ready": ["deploy"],
        "stress_check": ["wait_ready"],
        "mark_deployed": ["stress_check"],
        "start_scorers": ["mark_deployed"],
        "m_eval_sensor": ["start_scorers"],
        "safety_sensor": ["start_scorers"],
        "verdict": ["m_eval_sensor", "quantize", "safety_sensor", "tensorize"],
    }
    assert tasks["verdict"]["teardown"]


def test_the_evaluation_graph(parsed):
    tasks = parsed["dags"]["audition_evaluation"]["tasks"]
    assert {name: task["after"] for name, task in tasks.items()} == {
        "register": [],
        "damage": ["register"],
        "m_eval": ["register"],
        "safety": ["damage", "m_eval"],
        "verdict": ["safety"],
    }


def test_deactivation_follows_its_setting_one_run_at_a_time(parsed):
    dag = parsed["dags"]["audition_deactivation"]
    assert (dag["every"], dag["piles_up"]) == (77, False)
    assert {name: task["after"] for name, task in dag["tasks"].items()} == {
        "score_replies": [],
        "retire": [],
    }


def test_the_form_is_flat_described_and_complete(parsed):
    params = parsed["dags"]["audition_submission"]["params"]
    fields = {*Spec.model_fields, *GenerationParams.model_fields} - {"generation_params"}
    assert set(params) == fields | {"hub_conn_id", "submission_id"}
    assert all(param["description"] for param in params.values())


def test_the_forms_defaults_are_the_specs(parsed, driver):
    params = parsed["dags"]["audition_submission"]["params"]
    untouched = {name: param["value"] for name, param in params.items()}
    run = driver.open(Flow.SUBMISSION, untouched | {"model_repo": "tiny/llama"})
    record = driver.record(run.submission_id)
    assert record.generation_params == GenerationParams()
    assert record.formatter == Spec(model_repo="a/b").formatter


def test_every_dag_is_tagged_with_the_version_that_doctor_asks_for(parsed):
    for dag in parsed["dags"].values():
        assert f"audition-{VERSION}" in dag["tags"]
