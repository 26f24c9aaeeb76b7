"""Which parts of an installation are down."""

import time
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from pathlib import Path

import psutil
import requests

from audition.errors import AuditionError
from audition.registry.database import Database
from audition.settings import Settings
from audition.settings.home import is_full
from audition.stack.components import COMMANDS, SUPERVISORS
from audition.stack.state import State
from audition.system import internal_http

_ANSWER_SECONDS = 10
_HEARTBEAT_SECONDS = 30  # as Airflow allows its own
_AIRFLOW_JOBS = ("scheduler", "triggerer", "dag-processor")


class Outage(StrEnum):
    DEAD = "has ended"
    SILENT = "does not respond"


def parts_down(settings: Settings, registry: Database) -> list[str]:
    """Names alone, since anyone may ask."""
    down = []
    if settings.mode == "embedded":
        down += ["disk"] if is_full(settings.home) else []
        state = State.load(settings.home)
        down += outages(settings.home, state) if state.api_port else []
    elif settings.airflow.url:
        beats = _airflow_heartbeats(settings.airflow.url.rstrip("/"))
        down += ["api"] if beats is None else [name for name in _AIRFLOW_JOBS if name not in beats]
    try:
        registry.check()
    except AuditionError:
        down.append("registry")
    return down


def outages(home: Path, state: State, names: Collection[str] = COMMANDS) -> dict[str, Outage]:
    """Of the embedded stack's components. One that is still starting is silent too."""
    alive = {name: found for name, p in state.running.items() if (found := p.find())}
    ask_airflow = "api" in alive and not set(names).isdisjoint(("api", *_AIRFLOW_JOBS))
    beats = _airflow_heartbeats(state.api_url) if ask_airflow else None
    # Asking the tasks' API also warms it up, which the first task would otherwise wait for.
    urls = {
        "gateway": f"{state.gateway_url}/health/live",
        "execution-api": f"{state.execution_url}health",
    }

    def responds(name: str) -> bool:
        with suppress(psutil.Error, FileNotFoundError):
            if alive[name].status() == psutil.STATUS_STOPPED:
                return False
            if name in urls:
                return internal_http.answers(urls[name], _ANSWER_SECONDS)
            if name in SUPERVISORS:
                return time.time() - _heartbeat(home, name).stat().st_mtime < _HEARTBEAT_SECONDS
            if beats is None:  # nothing is known of the jobs, so only the API server is blamed
                return name != "api"
            # For a while, Airflow shows the last heartbeat of the process that this one replaced.
            return name == "api" or beats.get(name, 0) > state.running[name].start_time
        return False

    return {
        name: Outage.SILENT if name in alive else Outage.DEAD
        for name in names
        if not (name in alive and responds(name))
    }


def beat(home: Path, name: str) -> None:
    """The heartbeat of a component of ours that has no server to ask."""
    with suppress(OSError):
        _heartbeat(home, name).touch()


def _heartbeat(home: Path, name: str) -> Path:
    return home / "logs" / f"{name}.heartbeat"


def _airflow_heartbeats(url: str) -> dict[str, float] | None:
    """When each job that Airflow takes for healthy last gave one. None if it does not answer."""
    try:
        health = internal_http.request(
            "GET", f"{url}/api/v2/monitor/health", timeout=_ANSWER_SECONDS
        )
        health.raise_for_status()
        report = health.json()
    except requests.RequestException:
        return None
    keys = {name: name.replace("-", "_") for name in _AIRFLOW_JOBS}
    return {
        name: datetime.fromisoformat(report[key][f"latest_{key}_heartbeat"]).timestamp()
        for name, key in keys.items()
        if report[key]["status"] == "healthy"
    }
