"""The processes that make up the embedded stack, and starting and stopping them."""

import sys
from collections.abc import Collection
from pathlib import Path

from audition.errors import AuditionError
from audition.stack.environment import airflow_environment, environment
from audition.stack.state import State
from audition.system import processes
from audition.system.exit_message import exit_error

SUPERVISORS = ("supervisor", "monitor")
_API_SERVERS = ("api", "execution-api")
_OURS = {
    "gateway": "audition.gateway --port {state.gateway_port}",
    "monitor": "audition.stack.monitor",
    "supervisor": "audition.stack.supervisor",
}
# Not `airflow standalone`, whose log servers listen on every address. Tasks get an API server of
# their own, so that a busy UI does not hold up their heartbeats.
_AIRFLOWS = {
    "api": "airflow api-server --apps core",
    "execution-api": "airflow api-server --apps execution --port {state.execution_port}",
    "dag-processor": "airflow dag-processor",
    "scheduler": "airflow scheduler --skip-serve-logs",
    "triggerer": "airflow triggerer --skip-serve-logs",
}
COMMANDS = _OURS | _AIRFLOWS


def log_file(home: Path, name: str) -> Path:
    return home / "logs" / f"{name}.log"


def previous(log: Path) -> Path:
    return log.with_suffix(".previous.log")


def start(home: Path, state: State, name: str) -> None:
    log = log_file(home, name)
    log.parent.mkdir(mode=0o700, exist_ok=True)
    if log.exists():  # it may say why the last one died
        log.replace(previous(log))
    command = (sys.executable, "-m", *COMMANDS[name].format(state=state).split())
    env = airflow_environment(home, state) if name in _AIRFLOWS else environment(home)
    state.running[name] = processes.start_detached(command, env, log)
    try:
        state.save(home)
    except OSError:
        stop(state, [name])  # or `down` would never find it
        raise


def stop(state: State, names: Collection[str]) -> None:
    """It writes nothing, so it works on a full disk."""
    # The API servers go last: a busy worker keeps retrying against one that has stopped.
    for last in (False, True):
        chosen = [name for name in names if (name in _API_SERVERS) == last]
        processes.stop([state.running[name] for name in chosen if name in state.running])


def why_it_ended(home: Path, name: str) -> AuditionError:
    return exit_error(processes.tail(log_file(home, name)), f"The {name}")
