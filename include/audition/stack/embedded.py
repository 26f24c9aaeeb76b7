"""The embedded stack: a real Airflow and the gateway on loopback, with all state in the home."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from filelock import Timeout

from audition.errors import PlatformError
from audition.lifecycle.airflow_api import AirflowApi
from audition.lifecycle.platform import embedded_platform
from audition.registry import open_registry
from audition.schemas.flow import DAG_IDS
from audition.services import embedded as local_services
from audition.services.restarts import reconcile_all
from audition.settings import Settings
from audition.settings.home import disk_full, is_full
from audition.stack import components, health
from audition.stack.components import COMMANDS, SUPERVISORS
from audition.stack.environment import airflow_environment, variables
from audition.stack.health import Outage
from audition.stack.ports import free_ports
from audition.stack.project import apply_airflow_settings
from audition.stack.state import USER, State, UnreadableState, lock
from audition.stack.supervisor import START_SECONDS
from audition.system import processes
from audition.system.exit_message import exit_error
from audition.system.files import write_private
from audition.system.version import VERSION

_LOCK_SECONDS = 15  # longer than a supervisor takes over one restart


class EmbeddedStack:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._home = settings.home

    def up(self, say: Callable[[str], None]) -> AirflowApi:
        """Start Airflow and the gateway, or wait until the running ones are all healthy."""
        if is_full(self._home):
            raise PlatformError(
                f"{disk_full(self._home)} Nothing was stopped or started. Free some space."
            )
        open_registry(self._settings)
        with lock(self._home):
            state = State.load(self._home)
            if not self._is_running(state):
                self._start(state, say)
                return _api(state)
            # Either of the two brings back the other, and so all the rest.
            if len(health.outages(self._home, state, SUPERVISORS)) == len(SUPERVISORS):
                components.stop(state, SUPERVISORS)
                components.start(self._home, state, "supervisor")
        if state.variables != variables():
            say(
                "The running stack has other AUDITION_ variables than this command, and its "
                "own apply. `audition down` makes it start again with these."
            )
        self._await_health(say, deaths_allowed=1)
        return _api(state)

    def airflow(self) -> AirflowApi:
        return _api(State.load(self._home))

    def gateway_url(self) -> str:
        return State.load(self._home).gateway_url

    def _is_running(self, state: State) -> bool:
        """In part at least, and as this version started it in this folder."""
        here, recorded = str((self._home / "logs").resolve()), state.running.values()
        return (
            state.ready
            and state.version == VERSION
            and state.running.keys() == COMMANDS.keys()
            and all(process.folder == here for process in recorded)
            and any(process.find() for process in recorded)
        )

    def _start(self, state: State, say: Callable[[str], None]) -> None:
        home = self._home
        state.ready = False
        state.save(home)  # before anything is stopped, and before the keys are used
        components.stop(state, COMMANDS)
        # Services that died with the stack start afresh, as after `down`, and cost no stage a try.
        local_services.delete_dead(home)
        # Before the gateway starts, since a copied registry has the original's addresses.
        reconcile_all(embedded_platform(self._settings).services)
        state.api_port, state.execution_port, state.gateway_port = free_ports(
            state.api_port, state.execution_port, state.gateway_port
        )
        state.version = VERSION
        state.public_url, state.variables = self._settings.gateway.url, variables()
        try:
            say("Starting the gateway and Airflow")
            components.start(home, state, "gateway")
            self._prepare_airflow(state, say)
            for name in COMMANDS:
                if name != "gateway":
                    components.start(home, state, name)
            self._await_health(lambda _: None, deaths_allowed=0)
            apply_airflow_settings(api := _api(state))
            self._await(lambda: [f"the DAG {dag}" for dag in DAG_IDS if not api.get("dags", dag)])
            state.ready = True
            state.save(home)
        except BaseException:
            components.stop(state, COMMANDS)
            raise

    def _prepare_airflow(self, state: State, say: Callable[[str], None]) -> None:
        folder = self._home / "airflow"
        passwords = folder / "simple_auth_manager_passwords.json.generated"
        write_private(passwords, json.dumps({USER: state.password}))
        if state.migrated_for != version("apache-airflow") or not (folder / "airflow.db").exists():
            say("Preparing Airflow's database, which can take a minute")
            command = [sys.executable, "-m", "airflow", "db", "migrate"]
            env = airflow_environment(self._home, state)
            done = subprocess.run(command, env=env, capture_output=True, text=True)
            if done.returncode:
                raise exit_error(done.stdout + done.stderr, "Airflow's migration")
            state.migrated_for = version("apache-airflow")

    def _await_health(self, say: Callable[[str], None], deaths_allowed: int) -> None:
        dead: dict[str, set[int]] = defaultdict(set)
        told = set()

        def unhealthy() -> list[str]:
            state = State.load(self._home)
            outages = health.outages(self._home, state)
            for name, outage in outages.items():
                if name not in told:
                    told.add(name)
                    say(f"The {name} {outage}. Waiting for it to come back")
                if outage is Outage.DEAD and name in state.running:
                    dead[name].add(state.running[name].pid)
                    if len(dead[name]) > deaths_allowed:
                        raise components.why_it_ended(self._home, name)
            return [f"the {name}" for name in outages]

        self._await(unhealthy)

    def _await(self, missing: Callable[[], list[str]]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while left := missing():
            if time.monotonic() > deadline:
                raise PlatformError(
                    f"Gave up waiting for {' and '.join(left)}. See the logs in "
                    f"{self._home / 'logs'}. `audition down` and `audition up` start afresh."
                )
            time.sleep(0.25)


def down(home: Path) -> None:
    """It needs no settings, no room on the disk and no record of what was started."""
    if not (home / "logs").exists() and not (home / "stack.json").exists():
        return
    while True:
        # First, or they would restart the others. One that hangs may also be holding the lock.
        with suppress(UnreadableState):
            components.stop(State.load(home), SUPERVISORS)
        with suppress(Timeout), lock(home).acquire(timeout=_LOCK_SECONDS):
            with suppress(UnreadableState, OSError):  # a record of ended processes does no harm
                components.stop(state := State.load(home), COMMANDS)
                if state.running:
                    state.running, state.ready = {}, False
                    state.save(home)
            processes.stop(processes.detached_in(home / "logs"))
            local_services.delete_all(home)
            return


def _api(state: State) -> AirflowApi:
    return AirflowApi(state.api_url, USER, state.password)
