"""The plugins, as Airflow's own plugin manager loads them, in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

_DESCRIBE = """
import json, sys
from airflow import plugins_manager
(plugin,) = [p for p in plugins_manager.get_plugin_info() if p["name"] == "audition"]
print(json.dumps({
    "sidebar": [view["href"] for view in plugin["external_views"]],
    "modules": sorted(sys.modules),
}))
"""
_START = """
import json, sys, threading
from airflow.jobs.job import Job
Job()
print(json.dumps({"modules": sorted(sys.modules), "threads": threading.active_count()}))
"""


def run(script, argument, home, **variables):
    env = os.environ | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(Path(__file__).parents[2] / "plugins"),
    }
    output = subprocess.check_output([sys.executable, "-c", script, argument], env=env | variables)
    return json.loads(output.splitlines()[-1])


def load(home, gateway_url):
    return run(_DESCRIBE, "", home, AUDITION_GATEWAY__URL=gateway_url)


def test_it_links_to_the_console_and_imports_nothing_heavy(home):
    plugin = load(home, "https://contest.test/")
    assert plugin["sidebar"] == ["https://contest.test/console"]
    assert not {"audition.registry", "audition.gateway", "torch"} & set(plugin["modules"])


@pytest.mark.parametrize("gateway_url", ["", "not an address"])
def test_it_offers_no_link_without_an_address(home, gateway_url):
    plugin = load(home, gateway_url)
    assert plugin["sidebar"] == []


def test_a_scheduler_imports_for_its_tasks_and_stays_fit_to_fork(home):
    started = run(_START, "scheduler", home, AUDITION_MODE="cluster")
    modules = set(started["modules"])
    assert {"audition.stages", "kubernetes", "boto3"} <= modules
    assert not {"torch", "onnxruntime", "huggingface_hub"} & modules
    assert started["threads"] == 1


def test_no_other_component_does(home):
    assert "audition.registry" not in run(_START, "dag-processor", home)["modules"]
