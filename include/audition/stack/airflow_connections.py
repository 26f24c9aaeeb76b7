"""Using Airflow's connections from a command, outside any task."""

import json
import os
import subprocess
import sys

from audition.errors import PlatformError

_SECONDS = 120


def export_connection(conn_id: str) -> None:
    """Copy a connection to our environment, since outside a task hooks don't read the database.

    Airflow's output holds the secrets, so no error quotes any of it.
    """
    command = [sys.executable, "-m", "airflow", "connections", "get", "--output", "json", conn_id]
    try:
        output = subprocess.run(
            command,
            env=os.environ | {"TERM": "dumb"},  # or FORCE_COLOR would colour the JSON
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        ).stdout
        # Logs may come first. Of its fields, only the URI keeps the types of the extras.
        uri = json.loads(output.splitlines()[-1])[0]["get_uri"]
    except (subprocess.SubprocessError, ValueError, LookupError):
        raise PlatformError(
            f"Airflow has no connection {conn_id}, or cannot read its database from here. "
            f"Try `airflow connections get {conn_id} --verbose`."
        ) from None
    os.environ[f"AIRFLOW_CONN_{conn_id.upper()}"] = uri
