"""An embedded stack with tripwires, and the means to harm it."""

import json
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import psutil

from audition import Client
from audition.artifacts.needed import needed
from audition.lifecycle.platform import embedded_platform
from audition.registry import keys, runs, service_claims, submissions
from audition.registry.tables import Artifact, ArtifactKind
from audition.schemas.flow import Flow
from audition.schemas.role import Role
from audition.settings import load_settings
from audition.stack import health
from audition.stack.state import State
from audition.system.processes import Process
from tests.chaos import tripwire
from tests.chaos.faults import LONG
from tests.support.airflow import Rest
from tests.support.commands import Shell
from tests.support.driver import Driver
from tests.support.in_process import InProcessDeployer, InProcessRunner
from tests.support.servers import eventually

# Not shaped like a real one, which the logs would redact wherever it had leaked from.
TOKEN = "planted-hub-token-5d1f0c"
BRIEF = {"best_of": 1, "max_output_tokens": 2, "max_input_tokens": 256}


class ChaosStack(Shell):
    def __init__(self, root, zoo, hub, judges_url, tripwire_url):
        (root / "tmp").mkdir()
        places = {"TMPDIR": str(root / "tmp"), "HF_HOME": str(root / "hf")}
        super().__init__(root / "home", CHAOS_TRIPWIRE_URL=tripwire_url or "", **places)
        self.root, self.zoo, self.hub, self.judges_url = root, zoo, hub, judges_url
        self.airflow_db = self.home / "airflow/airflow.db"
        self.arrange()
        if tripwire_url:
            (self.home / "airflow/config").mkdir(parents=True)
            shutil.copy(tripwire.__file__, self.home / "airflow/config/airflow_local_settings.py")
        with mock.patch.dict(os.environ, AUDITION_HOME=str(self.home)):
            self.platform = embedded_platform(load_settings())
        self.driver = Driver(self.platform)
        with self.platform.registry.write() as session:
            self._keys = [keys.create(session, str(r), r) for r in (Role.ADMIN, Role.VOTER)]

    def arrange(self, *, minimum=0, memory_gb=100, grace_seconds=86_400):
        """A random model scores near 0, so the minimum chooses its verdict."""
        self.configure(
            hub_endpoint=self.hub.url,
            reward_repo="tiny/reward",
            capacity={"memory_gb": memory_gb, "job_memory_gb": 1},
            stress={"requests": 1},
            serving={"kv_cache_mb": 100},
            sweep={"interval_seconds": 30, "grace_seconds": grace_seconds},
            gateway={"requests_per_minute": 100_000},
            gates={"character_minimum": minimum},
            large_judge={"url": f"{self.judges_url}/v1"},
            moderation={"url": f"{self.judges_url}/v1"},
            # With no top three, the sweep also clears away a submission that has had a vote.
            retirement={"interval_seconds": 86_400, "top_k": 0},
        )

    def admit_pool(self):
        """Two models to vote on, admitted in this process. The stack starts their services."""
        deployer = InProcessDeployer()
        driver = Driver(replace(self.platform, runner=InProcessRunner(), deployer=deployer))
        pool = [driver.register("tiny/llama", **BRIEF) for _ in range(2)]
        self.pool = [driver.award(driver.deploy(run), 9).submission_id for run in pool]
        for name, generation in deployer.inventory().items():
            deployer.delete(name, generation)

    def up(self):
        login = self.json("up")
        self.rest = Rest(login["airflow_url"], login["airflow_username"], login["airflow_password"])
        self.owner, self.voter = (Client(login["gateway_url"], key) for key in self._keys)
        # Or a submission that is held in its stress check would hold up the others.
        pool = {"pool": "audition_stress", "slots": 8, "include_deferred": False}
        self.rest.call("PATCH", "/pools/audition_stress", pool)

    def publish(self, name, source):
        """A commit of its own, and so an artifact of its own."""
        folder = shutil.copytree(self.zoo / source, self.root / "repos" / name)
        (folder / "README.md").write_text(name)
        return self.hub.publish(name, folder, token=TOKEN)

    def kill(self, name):
        process = self._recorded()[name]
        _signal_each(filter(None, [process.find()]), psutil.Process.kill)
        eventually(lambda: not process.find())

    def await_health(self):
        eventually(lambda: not health.outages(self.home, State.load(self.home)), LONG, interval=1)

    def kill_all(self):
        """All stand still first, so that none sees another die: a power cut."""
        while running := [p for p in self.processes() if _status(p) != psutil.STATUS_STOPPED]:
            _signal_each(running, psutil.Process.suspend)
        _signal_each(self.processes(), psutil.Process.kill)
        eventually(lambda: not self.processes())

    def predictor(self, submission_id, *, ready):
        (folder,) = self.home.glob("services/*/")
        folder /= self.driver.service(submission_id)
        with suppress(FileNotFoundError):
            recorded = Process(**json.loads((folder / "process.json").read_text())["process"])
            return recorded.find() if not ready or (folder / "address").exists() else None

    def service_url(self, submission_id):
        with self.platform.registry.read() as session:
            return service_claims.service_of(session, submission_id).url

    def artifact(self, submission_id, stage):
        kind = ArtifactKind.MODEL if stage == "quantize" else ArtifactKind.REWARD
        with self.platform.registry.read() as session:
            artifact = session.get_one(Artifact, needed(self._row(submission_id), kind).key)
        return Path(self.platform.stores[kind].uri(artifact.prefix))

    def end_evaluation_run(self, submission_id):
        with self.platform.registry.read() as session:
            run = runs.current(session, Flow.EVALUATION, submissions.get(session, submission_id))
        # Marked through the REST API, it would still run its `verdict`.
        with closing(sqlite3.connect(self.airflow_db, timeout=60)) as db, db:
            query = "UPDATE dag_run SET state = 'failed' WHERE dag_id = ? AND run_id = ?"
            assert db.execute(query, (run.flow.dag_id, run.run_id)).rowcount == 1

    def await_rest(self):
        """Until no run is left that could still change anything."""

        def runs_left():
            path = "/dags/~/dagRuns?state=running&state=queued"
            found = self.rest.call("GET", path)["dag_runs"]
            return [run for run in found if run["conf"] or run["dag_id"] != "audition_teardown"]

        eventually(lambda: not runs_left(), LONG, runs_left, 1)

    def sweep(self):
        def swept():
            run = self.rest.trigger({}, "audition_teardown")
            assert self.rest.await_end(run) == "success", "the sweep failed"
            # A run that met a scheduled sweep has no report.
            entries = self.rest.call("GET", f"{run}/taskInstances/sweep/xcomEntries")
            return "return_value" in [entry["key"] for entry in entries["xcom_entries"]]

        eventually(swept, LONG)

    def family(self):
        """The processes of Airflow and the gateway."""
        return {p for recorded in self._recorded().values() for p in recorded.family()}

    def _row(self, submission_id):
        with self.platform.registry.read() as session:
            return submissions.get(session, submission_id)

    def _recorded(self):
        return State.load(self.home).running


def _status(process):
    with suppress(psutil.NoSuchProcess):
        return process.status()


def _signal_each(processes, signal):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            signal(process)
