"""Bounding what an idle embedded stack writes: its logs, and the runs of its scheduled DAGs."""

import os
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from audition.stack import components
from audition.system import processes

MAX_LOG_BYTES = 2_000_000
_OLD_ROWS = {
    # The newest of each DAG stays, since the next is scheduled from it.
    "dag_run": "run_type = 'scheduled' AND end_date < ? AND id NOT IN "
    "(SELECT max(id) FROM dag_run WHERE run_type = 'scheduled' GROUP BY dag_id)",
    "log": "run_id GLOB 'scheduled__*' AND dttm < ?",
    "job": "latest_heartbeat < ?",
}


def rotate_logs(home: Path) -> None:
    """Each is open for appending, so its writer carries on at the start of the emptied file."""
    logs = [components.log_file(home, name) for name in components.COMMANDS]
    for log in (*logs, *home.glob("services/*/*/service.log")):
        with suppress(FileNotFoundError):
            if log.stat().st_size > MAX_LOG_BYTES:
                components.previous(log).write_text(processes.tail(log, MAX_LOG_BYTES), "utf-8")
                os.truncate(log, 0)


def delete_old_runs(home: Path, days: float) -> None:
    """Runs that someone triggered stay, with their XComs, task logs and audit entries."""
    before = datetime.now(UTC) - timedelta(days=days)
    logs = home / "airflow/logs"
    for folder in (*logs.glob("dag_id=*/run_id=scheduled__*"), *logs.glob("dag_processor/*")):
        if not folder.is_symlink() and folder.stat().st_mtime < before.timestamp():
            shutil.rmtree(folder)
    # Not `airflow db clean`, which cannot tell a sweep from the teardown of a submission.
    with closing(sqlite3.connect(home / "airflow/airflow.db", timeout=60)) as database:
        database.execute("PRAGMA foreign_keys=ON")  # a run's tasks and XComs go with it
        for table, old in _OLD_ROWS.items():
            batch = (
                f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {old} LIMIT 200)"
            )
            while database.execute(batch, [f"{before:%Y-%m-%d %H:%M:%S.%f}"]).rowcount:
                database.commit()
                time.sleep(0.1)  # the scheduler needs the lock too
            database.commit()
