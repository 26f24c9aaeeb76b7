"""The embedded stack: a real Airflow and the gateway on loopback, with all state in the home."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version

from filelock import FileLock

from audition import processes
from audition.direct import answers
from audition.errors import PlatformError
from audition.files import write_private
from audition.pipeline.platform import local_deployers
from audition.registry import open_registry
from audition.settings import Settings
from audition.stack.ports import free_ports
from audition.stack.project import apply_airflow_settings
from audition.stack.rest import AirflowApi
from audition.stack.state import USER, Part, State, airflow_environment, environment, variables
from audition.submission.flow import DAG_IDS

_START_SECONDS = 180
_AIRFLOW = (sys.executable, "-m", "airflow")
# Not `airflow standalone`, whose log servers listen on every address. Tasks get an API server of
# their own because, on SQLite, sharing one with the UI freezes both.
_API_SERVERS = ("api", "execution-api")


class EmbeddedStack:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.home / "airflow"
        self._logs = settings.home / "logs"
        self._state_file = settings.home / "stack.json"
        self._lock = FileLock(settings.home / "stack.lock")

    def up(self, say: Callable[[str], None]) -> AirflowApi:
        """Start Airflow and the gateway. One that is running is left alone."""
        open_registry(self._settings)
        with self._lock:
            state = self._load()
            parts = (state.gateway, state)
            stopped = [part for part in parts if not part.is_up()]
            self._stop(state, *stopped)
            if any(part.ready and part.variables != variables() for part in parts):
                say(
                    "The running stack has other AUDITION_ variables than this command, and its "
                    "own apply. `audition down` makes it start again with these."
                )
            try:
                self._start(state, say)
            except BaseException:
                self._stop(state, *stopped)
                raise
            return _api(state)

    def airflow(self) -> AirflowApi:
        return _api(self._load())

    def gateway_url(self) -> str:
        return self._load().gateway_url

    def down(self) -> None:
        if self._state_file.exists():
            with self._lock:
                state = self._load()
                self._stop(state, state.gateway, state)
                for deployer in local_deployers(self._settings):
                    deployer.delete_all()

    def _start(self, state: State, say: Callable[[str], None]) -> None:
        self._logs.mkdir(parents=True, exist_ok=True)
        if not state.gateway.ready:
            self._start_gateway(state, say)
        if not state.ready:
            self._start_airflow(state, say)

    def _start_gateway(self, state: State, say: Callable[[str], None]) -> None:
        say("Starting the gateway")
        before = state.gateway_port
        # Airflow's ports are held meanwhile, so that the gateway is given neither.
        *_, state.gateway_port = free_ports(state.api_port, state.execution_port, before)
        if state.ready and state.gateway_port != before:
            say("The gateway has a new port. Airflow's links follow after `audition down`.")
        command = (sys.executable, "-m", "audition.gateway", "--port", str(state.gateway_port))
        self._launch(state, state.gateway, {"gateway": command}, environment(self._settings))
        self._await(state.gateway, "the gateway", lambda: answers(f"{state.gateway_url}/health"))
        state.gateway.ready = True
        self._save(state)

    def _start_airflow(self, state: State, say: Callable[[str], None]) -> None:
        say("Starting Airflow")
        # Services that died with the stack start afresh, as after `down`, and cost no stage a try.
        for deployer in local_deployers(self._settings):
            deployer.delete_dead()
        state.api_port, state.execution_port = free_ports(state.api_port, state.execution_port)
        self._save(state)  # before the keys are used on anything
        passwords = self._folder / "simple_auth_manager_passwords.json.generated"
        write_private(passwords, json.dumps({USER: state.password}))
        env = airflow_environment(self._settings, state)
        if (
            state.migrated_for != version("apache-airflow")
            or not (self._folder / "airflow.db").exists()
        ):
            say("Preparing Airflow's database")
            done = subprocess.run(
                [*_AIRFLOW, "db", "migrate"], env=env, capture_output=True, text=True
            )
            if done.returncode:
                raise processes.last_words(done.stdout + done.stderr, "Airflow's migration")
            state.migrated_for = version("apache-airflow")
        execution = ("--apps", "execution", "--port", str(state.execution_port))
        commands: dict[str, Sequence[str]] = {
            "api": (*_AIRFLOW, "api-server", "--apps", "core"),
            "execution-api": (*_AIRFLOW, "api-server", *execution),
            "dag-processor": (*_AIRFLOW, "dag-processor"),
            "scheduler": (*_AIRFLOW, "scheduler", "--skip-serve-logs"),
            "triggerer": (*_AIRFLOW, "triggerer", "--skip-serve-logs"),
            "monitor": (sys.executable, "-m", "audition.stack.monitor"),
        }
        self._launch(state, state, commands, env)

        api = _api(state)
        self._await(state, "Airflow's API", lambda: answers(f"{api.url}/api/v2/version"))
        # Asking also warms it up, which the first task would otherwise wait for.
        self._await(state, "the tasks' API", lambda: answers(f"{state.execution_url}health"))
        apply_airflow_settings(api)
        self._await(state, "the DAGs", lambda: all(api.get("dags", dag_id) for dag_id in DAG_IDS))
        state.ready = True
        self._save(state)

    def _launch(
        self, state: State, part: Part, commands: dict[str, Sequence[str]], env: dict[str, str]
    ) -> None:
        part.variables = variables()
        for name, command in commands.items():
            log = self._logs / f"{name}.log"
            if log.exists():  # it may say why the last one died
                log.replace(log.with_suffix(".previous.log"))
            part.running[name] = processes.start_detached(command, env, log)
            self._save(state)

    def _await(self, part: Part, what: str, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not done():
            for name, process in part.running.items():
                if not process.find():
                    output = processes.tail(self._logs / f"{name}.log")
                    raise processes.last_words(output, f"The {name}")
            if time.monotonic() > deadline:
                raise PlatformError(f"Gave up waiting for {what}. See the logs in {self._logs}.")
            time.sleep(0.25)

    def _stop(self, state: State, *parts: Part) -> None:
        for part in parts:
            # The API servers go last: a busy worker keeps retrying against one that has stopped.
            for last in (False, True):
                processes.stop(
                    [p for name, p in part.running.items() if (name in _API_SERVERS) == last]
                )
            part.running, part.ready = {}, False
            self._save(state)

    def _load(self) -> State:
        if self._state_file.exists():
            return State.model_validate_json(self._state_file.read_bytes())
        return State()

    def _save(self, state: State) -> None:
        write_private(self._state_file, state.model_dump_json(indent=2))


def _api(state: State) -> AirflowApi:
    return AirflowApi(state.api_url, USER, state.password)
