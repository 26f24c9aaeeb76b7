"""Airflow's REST API, called as the manual's curl commands call it, and a stand-in for it."""

from datetime import UTC, datetime, timedelta

import requests

from audition.lifecycle.airflow_api import AirflowDown
from tests.support.servers import eventually


class AirflowStandIn:
    """Notes the runs that it is asked to start. Those in `live` are queued or running."""

    url = "http://127.0.0.1:8080"

    def __init__(self):
        self.down = self.paused = False
        self.variables = {"audition_intake": "open"}
        self.scheduler_stopped_at = None
        self.started, self.live, self.ended_tasks, self.notes = [], set(), set(), {}

    @property
    def runs(self):
        return [
            (run.flow.dag_id, run.run_id, {"submission_id": run.submission_id})
            for run in self.started
        ]

    def trigger(self, run):
        self._answer()
        if run.id not in [each.id for each in self.started]:
            self.started.append(run)
            self.live.add(run.run_id)

    def start_run(self, dag_id, run_id, conf):
        """A training's."""
        self._answer()
        self.live.add(run_id)

    def is_paused(self, dag_id):
        self._answer()
        return self.paused

    def variable(self, key):
        self._answer()
        return self.variables.get(key)

    def health(self):
        self._answer()
        moment, stopped = datetime.now(UTC), self.scheduler_stopped_at
        beats = {"scheduler": stopped or moment, "triggerer": moment, "dag_processor": moment}
        return {"metadatabase": {"status": "healthy"}} | {
            job: {
                "status": "healthy" if moment - at < timedelta(seconds=30) else "unhealthy",
                f"latest_{job}_heartbeat": at.isoformat(),
            }
            for job, at in beats.items()
        }

    def is_live(self, dag_id, run_id):
        self._answer()
        return run_id in self.live

    def is_coming(self, run, task_id):
        self._answer()
        return (run.run_id, task_id) not in self.ended_tasks

    def add_note(self, dag_id, run_id, note):
        self._answer()
        self.notes[run_id] = note

    def _answer(self):
        if self.down:
            raise AirflowDown("Airflow does not answer.")


class Rest:
    def __init__(self, url, username, password):
        self.url = f"{url}/api/v2"
        login = requests.post(
            f"{url}/auth/token", json={"username": username, "password": password}
        )
        self.headers = {"Authorization": f"Bearer {login.json()['access_token']}"}

    def call(self, method, path, body=None):
        response = requests.request(method, self.url + path, json=body, headers=self.headers)
        assert response.ok, response.text
        return response.json()

    def trigger(self, conf, dag="audition_submission"):
        run = self.call("POST", f"/dags/{dag}/dagRuns", {"logical_date": None, "conf": conf})
        return f"/dags/{dag}/dagRuns/{run['dag_run_id']}"

    def tasks(self, run):
        return {t["task_id"]: t for t in self.call("GET", f"{run}/taskInstances")["task_instances"]}

    def await_task(self, run, task, *states):
        eventually(
            lambda: self.tasks(run)[task]["state"] in states, 600, lambda: self.tasks(run), 1
        )

    def await_end(self, run):
        def state():
            return self.call("GET", run)["state"]

        eventually(lambda: state() in ("success", "failed"), 900, lambda: self.tasks(run), 1)
        return state()

    def xcom(self, run, task):
        return self.call("GET", f"{run}/taskInstances/{task}/xcomEntries/return_value")["value"]

    def log(self, run, task):
        """Of its latest try."""
        try_number = self.tasks(run)[task]["try_number"]
        lines = self.call("GET", f"{run}/taskInstances/{task}/logs/{try_number}")["content"]
        return "\n".join(str(line["event"]) for line in lines)

    def links(self, run, task):
        """Those that the UI shows."""
        found = self.call("GET", f"{run}/taskInstances/{task}/links")["extra_links"]
        return {name: url for name, url in found.items() if url}

    def clear(self, run, task):
        """As the UI's dialog does by default, with all downstream of it."""
        dag, _, run_id = run.partition("/dagRuns/")
        body = {"dag_run_id": run_id, "task_ids": [task], "include_downstream": True}
        self.call(
            "POST", f"{dag}/clearTaskInstances", body | {"dry_run": False, "only_failed": False}
        )
