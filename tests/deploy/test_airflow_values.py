"""The Helm values, against what is known of the chart. The chart itself is not rendered."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "deploy/airflow-values.yaml").read_text()
VALUES = yaml.safe_load(TEXT)


@pytest.mark.parametrize("part", ["scheduler", "triggerer"])
def test_the_parts_that_do_the_work_are_not_the_first_to_be_evicted(part):
    assert VALUES[part]["safeToEvict"] is False
    assert VALUES[part]["resources"]["requests"].keys() == {"cpu", "memory"}


def test_no_deprecated_value_of_the_workers_is_set():
    assert VALUES["workers"].keys() <= {"celery", "kubernetes"}


def test_every_helm_command_in_the_docs_pins_the_chart_that_the_values_are_for():
    version = re.search(r"chart (\d+\.\d+\.\d+)", TEXT)[1]
    pages = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    commands = re.findall(r"helm (?:install|upgrade) airflow .*", pages)
    assert commands
    assert [command for command in commands if f"--version {version} " not in command] == []
