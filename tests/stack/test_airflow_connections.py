"""Connections of a real Airflow home, as a hook sees them in a command."""

import json
import os
import subprocess
import sys

_ASK = """
import json, sys
from airflow.sdk import BaseHook
from audition.errors import PlatformError
from audition.stack.airflow_connections import export_connection

found = {}
for conn_id in sys.argv[2:]:
    try:
        export_connection(conn_id)
        got = BaseHook.get_connection(conn_id)
        found[conn_id] = {"login": got.login, "password": got.password, "extra": got.extra_dejson}
    except PlatformError as error:
        found[conn_id] = str(error)
with open(sys.argv[1], "w") as file:
    json.dump(found, file)
"""
CONNECTION = {
    "login": "key id",
    "password": "s3cr3t/+@:[red]é",
    # The text "False" would be true.
    "extra": {"in_cluster": False, "retries": {"max": 3}, "kube_config": "a: b\n" * 500},
}


def test_connections_in_the_database_and_the_environment_reach_a_hook_unprinted(tmp_path):
    stored = json.dumps({"conn_type": "aws", **CONNECTION})
    env = os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW_CONN_IN_ENV": stored}

    def python(*arguments, **variables):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, env=env | variables, stderr=subprocess.STDOUT)

    python("-m", "airflow", "db", "migrate")
    python("-m", "airflow", "connections", "add", "in_db", "--conn-json", stored)
    file = tmp_path / "found.json"
    assert b"s3cr3t" not in python("-c", _ASK, file, "in_db", "in_env", "absent", FORCE_COLOR="1")
    found = json.loads(file.read_text())
    assert found["in_db"] == found["in_env"] == CONNECTION
    assert found["absent"].startswith("Airflow has no connection absent")
