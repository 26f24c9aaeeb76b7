"""The embedded stack's watch over its services, its settings, its growth and its supervisor.

On a cluster, Kubernetes and the sweep keep the watch over services.
"""

import threading
import time

from sqlalchemy import select

from audition.lifecycle.platform import embedded_platform
from audition.registry import logs, runs
from audition.registry.database import Database
from audition.registry.tables import Submission
from audition.schemas.flow import Flow
from audition.schemas.status import Status
from audition.services.restarts import reconcile_all
from audition.settings import InvalidSettings, last_valid, load_settings
from audition.settings.home import is_full
from audition.stack import retention
from audition.stack.supervisor import Loop, Supervisor

_INTERVAL_SECONDS = 0.5
_CLEANING_SECONDS = 60


def _clean_history(loop: Loop) -> None:
    while True:
        with loop.logging_errors("deleting old runs"):
            retention.delete_old_runs(loop.home, load_settings().sweep.history_days)
        time.sleep(_CLEANING_SECONDS)


def _keep_services(loop: Loop) -> None:
    """Apart from the rounds, since a service that hangs or is loading keeps this waiting."""
    while True:
        time.sleep(_INTERVAL_SECONDS)
        # On a full disk a restart would fail, and count against its model.
        if (loop.home / "stack.json").exists() and not is_full(loop.home):
            with loop.logging_errors("looking at the services"):
                reconcile_all(embedded_platform(last_valid.load_or_last_valid()).services)


def note_broken_settings(registry: Database) -> None:
    """Tell those who wait for a run. Their tasks cannot, since the settings name the registry."""
    # Not the error itself, which may quote a secret.
    entry = (
        "waiting for the operator to mend a mistake in the settings, audition.toml. "
        "`audition status` on the server names it"
    )
    with registry.read() as session:
        live = session.scalars(select(Submission).where(Submission.status != Status.TORNDOWN))
        waiting = [
            submission.id
            for submission in live.all()
            if submission.status is Status.PENDING
            or submission.is_being_evaluated
            or runs.current(session, Flow.TEARDOWN, submission)
        ]
    for submission_id in waiting:
        with registry.write() as session:
            logs.append_once(session, submission_id, entry, "WARNING")


def main() -> None:
    loop = Loop("monitor")
    supervisor = Supervisor(loop.home, ["supervisor"])
    for work in (_clean_history, _keep_services):
        threading.Thread(target=work, args=(loop,), daemon=True).start()
    for _ in loop.rounds(_INTERVAL_SECONDS):
        if not (loop.home / "stack.json").exists():
            continue  # the home has been moved or deleted, and must not be made anew
        with loop.logging_errors("looking at the supervisor"):
            supervisor.check()
        if is_full(loop.home):
            continue
        with loop.logging_errors("rotating the logs"):
            retention.rotate_logs(loop.home)
        with loop.logging_errors("reading the settings"):
            try:
                last_valid.load_and_keep()
            except InvalidSettings:
                note_broken_settings(embedded_platform(last_valid.load_or_last_valid()).registry)
                raise


if __name__ == "__main__":
    main()
