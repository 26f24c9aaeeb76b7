"""One embedded stack for all of this package's tests."""

import os
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import pytest
import requests

from audition.lifecycle.platform import embedded_platform
from audition.settings import load_settings
from audition.stack.state import State
from tests.support.airflow import Rest
from tests.support.browser import chromium, new_page  # noqa: F401
from tests.support.commands import Shell
from tests.support.driver import Driver
from tests.support.in_process import InProcessRunner


class Stack(Shell):
    def up(self):
        self.login = login = self.json("up")
        self.rest = Rest(login["airflow_url"], login["airflow_username"], login["airflow_password"])

    @contextmanager
    def scheduled(self, **settings):
        """With settings that the scheduled DAGs take up at once, and then the defaults again."""

        def reparse():
            for dag_id in ("audition_teardown", "audition_deactivation"):
                dag = self.rest.call("GET", f"/dags/{dag_id}")
                url = f"{self.rest.url}/parseDagFile/{dag['file_token']}"
                answer = requests.put(url, headers=self.rest.headers)
                assert answer.ok or answer.status_code == 409, "which is a request that still waits"

        self.configure(**settings)
        reparse()
        try:
            yield
        finally:
            self.use_stand_ins()
            reparse()

    @contextmanager
    def by_hand(self):
        """A driver of real services. Its stages run in this process, which is quicker, and Airflow
        is kept from running their evaluations too, or taking their runs for lost."""
        with mock.patch.dict(os.environ, AUDITION_HOME=str(self.home)):
            platform = replace(embedded_platform(load_settings()), runner=InProcessRunner())
        paths = "/dags/audition_teardown", "/dags/audition_evaluation"
        for path in paths:
            self.rest.call("PATCH", path, {"is_paused": True})
        try:
            yield Driver(platform)
        finally:
            for path in paths:
                self.rest.call("PATCH", path, {"is_paused": False})

    def component(self, name):
        return State.load(self.home).running[name].find()

    def health(self):
        return requests.get(f"{self.login['gateway_url']}/health")

    def move(self, home):
        self.home = self.home.rename(home)
        self.env["AUDITION_HOME"] = str(home)

    def log(self, id_):
        return self.run("logs", id_).stdout

    def artifacts(self):
        return [path for path in (self.home / "artifacts").rglob("*") if path.is_file()]

    def services(self):
        return [p for p in self.processes() if "audition.serving" in p.info["cmdline"]]


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("stack") / "a home")
    try:
        stack.up()
        yield stack
    finally:
        stack.run("down")


@pytest.fixture
def stack(running, hub, endpoints):
    def tiny(**gates):
        running.configure(hub_endpoint=hub.url, reward_repo="tiny/reward", gates=gates, **endpoints)

    running.use_stand_ins = tiny
    tiny()
    return running
