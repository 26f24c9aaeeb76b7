"""The alert rules, run by promtool on what two gateways would report."""

import re
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from audition.monitoring.metrics import exposition
from audition.registry import open_registry
from audition.settings import Settings
from tests.support.arena import ArenaBuilder
from tests.support.gateway import Gateway
from tests.support.metrics import promtool

ROOT = Path(__file__).parents[2]
FILE = ROOT / "deploy/prometheus-alerts.yaml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(FILE.read_text())["groups"][0]["rules"]}

# Values are in promtool's notation, with a sample each minute. What is not named here stays 0.
UP, AIRFLOW = "up", "audition_airflow_up"
SCHEDULER, TRIGGERER = (f"audition_{j}_heartbeat_age_seconds" for j in ("scheduler", "triggerer"))
SWEEP, INTERVAL = "audition_last_sweep_age_seconds", "audition_sweep_interval_seconds"
OVERDUE, RETIREMENT = "audition_competition_overdue_seconds", "audition_retirement_interval_seconds"
OURS, THEIRS = (f'audition_faults_total{{owner="{owner}"}}' for owner in ("platform", "submitter"))
WAIT = 'audition_oldest_wait_seconds{{reason="{}"}}'.format
AGING, NEARLY_A_DAY = "0+60x200", "84000+60x200"
HEALTHY = {UP: "1x200", AIRFLOW: "1x200", INTERVAL: "300x200", SWEEP: "0 60 120 180 240 " * 40}

# What differs from health, a minute at which nothing fires yet, one at which it does, and what.
OUTAGES = {
    "the gateways are down": ({UP: "0x200"}, 4, 6, "AuditionDown"),
    "the job is gone": ({UP: "stale"}, 4, 6, "AuditionDown"),
    "Airflow's API is down": (
        {AIRFLOW: "0x200", **dict.fromkeys((SCHEDULER, TRIGGERER, WAIT("airflow")), AGING)},
        *(4, 90, "AuditionAirflowDown"),
    ),
    "the scheduler is stopped": (
        dict.fromkeys((SCHEDULER, SWEEP, WAIT("airflow"), WAIT("next_stage")), AGING),
        *(5, 90, "AuditionSchedulerDown"),
    ),
    "the triggerer is stopped": ({TRIGGERER: AGING}, 5, 7, "AuditionTriggererDown"),
    "no worker takes a task": ({WAIT("airflow"): AGING}, 25, 27, "AuditionRunsNotStarting"),
    "the sweep is paused": ({SWEEP: AGING}, 35, 37, "AuditionSweepStalled"),
    "our faults add up": ({OURS: "0x70 1x10 2x10 3x100"}, 90, 95, "AuditionPlatformFaults"),
    "nothing closes a competition": (
        {OVERDUE: AGING, RETIREMENT: "600x200"},
        *(25, 26, "AuditionCompetitionOverdue"),
    ),
    "each sweep fails": ({"audition_last_sweep_errors": "1x200"}, 59, 61, "AuditionSweepFailing"),
    "no room comes free": ({WAIT("capacity"): NEARLY_A_DAY}, 55, 57, "AuditionLongQueue"),
    "no slot comes free": ({WAIT("next_stage"): NEARLY_A_DAY}, 55, 57, "AuditionLongQueue"),
    "a pause is forgotten": ({WAIT("intake"): NEARLY_A_DAY}, 40, 41, "AuditionIntakeLeftPaused"),
}
QUIET = {
    "all is well": {},
    "submitters fail and are rejected in droves": {
        THEIRS: "0+50x200",
        'audition_submissions{status="failed"}': "0+25x200",
        'audition_submissions{status="rejected"}': "0+25x200",
    },
    "intake is paused, and resumed": {
        "audition_intake_paused": "1x120 0x80",
        WAIT("intake"): "0+60x120 0x80",
        WAIT("airflow"): "0x120 7260+60x3 0x76",
    },
    "entries wait their turn": {
        **dict.fromkeys((WAIT("capacity"), WAIT("next_stage")), AGING),
        'audition_waiting_submissions{reason="capacity"}': "180x200",
        "audition_capacity_waiting": "900x200",
    },
    "two faults of ours, and old ones": {OURS: "40x70 41x5 42x125"},
    "Airflow restarts": {AIRFLOW: "1x9 0x2 1x190", SCHEDULER: "0x9 60+60x3 0x190"},
    "the sweep is daily": {INTERVAL: "86400x200", SWEEP: "70000+60x200"},
    "a close waits for an hourly run": {RETIREMENT: "3600x200", OVERDUE: "0+60x66 0x133"},
    "one gateway of two is down": {UP: ("1x200", "0x200")},
}


@pytest.fixture
def exported():
    """The series of a new installation, as a rule would name them."""
    settings = Settings()
    with open_registry(settings).read() as session:
        families = text_string_to_metric_families(exposition(session, settings).decode())
    return [
        sample.name + "".join(f'{{{name}="{value}"}}' for name, value in sample.labels.items())
        for family in families
        for sample in family.samples
    ]


def case(name, exported, changes, firing_at):
    assert changes.keys() <= {UP, *exported}, name
    series = []
    for key, values in (dict.fromkeys(exported, "0x200") | HEALTHY | changes).items():
        metric, _, label = key.removesuffix("}").partition("{")
        for instance, own in enumerate(values if isinstance(values, tuple) else [values] * 2):
            labels = f'{{job="audition",instance="{instance}",{label}}}'
            series.append({"series": metric + labels, "values": own.strip()})
    checks = [
        {
            "alertname": alert,
            "eval_time": f"{minute}m",
            "exp_alerts": [_as_fired(rule)] if alert == firing else [],
        }
        for minute, firing in firing_at.items()
        for alert, rule in RULES.items()
    ]
    return {"name": name, "interval": "1m", "input_series": series, "alert_rule_test": checks}


def _as_fired(rule):
    labels = rule["labels"] | {"job": "audition"}
    return {"exp_labels": labels, "exp_annotations": rule["annotations"]}


def run(cases, folder):
    (file := folder / "cases.yaml").write_text(
        yaml.dump({"rule_files": [str(FILE)], "tests": cases}, Dumper=yaml.CSafeDumper)
    )
    promtool("test", "rules", file)


def test_each_outage_fires_its_own_alert_once_and_not_too_soon(exported, tmp_path):
    assert {outage[-1] for outage in OUTAGES.values()} == RULES.keys()
    cases = [
        case(name, exported, changes, {early: None, minute: alert})
        for name, (changes, early, minute, alert) in OUTAGES.items()
    ]
    run(cases, tmp_path)


def test_mistakes_pauses_and_queues_fire_nothing(exported, tmp_path):
    never = dict.fromkeys([*range(0, 180, 12), 13, 14, 124])
    run([case(name, exported, changes, never) for name, changes in QUIET.items()], tmp_path)


def test_waiting_for_a_turn_or_for_intake_is_never_a_page():
    waits = [alert for name, (*_, alert) in OUTAGES.items() if "free" in name or "a pause" in name]
    assert [RULES[alert]["labels"]["severity"] for alert in waits] == ["ticket"] * 3


def test_the_rules_name_only_what_is_exported_and_all_is_documented(exported):
    names = {series.partition("{")[0] for series in exported}
    page = (ROOT / "docs/reference/operations.md").read_text()
    for alert, rule in RULES.items():
        assert set(re.findall(r"audition_\w+", rule["expr"])) <= names, alert
        assert rule["annotations"].keys() == {"summary", "action"}
        assert f"| `{alert}` | {rule['labels']['severity']} |" in page
    assert {name for name in names if f"`{name}`" not in page} == set()


def test_promtool_accepts_the_gateways_metrics_and_the_documented_configuration(tmp_path):
    with Gateway(Settings()) as gateway:
        arena = ArenaBuilder(gateway.state.registry)
        arena.battle(arena.admit("a"), arena.admit("b"), "left")
        (tmp_path / "audition.key").write_text(gateway.key("prometheus", "monitor"))
        text = gateway.call("prometheus", "GET", "/api/v1/metrics", 200).text
    promtool("check", "metrics", stdin=text)
    page = (ROOT / "docs/guides/back-up-and-upgrade.md").read_text()
    example = re.search(r"```yaml\n(.*?)```", page, re.S)[1]
    (tmp_path / "prometheus.yml").write_text(example)
    (tmp_path / FILE.name).write_text(FILE.read_text())
    promtool("check", "config", tmp_path / "prometheus.yml")
