"""The embedded stack's watch over its services, its settings, its growth and its supervisor.

On a cluster, Kubernetes and the sweep keep the watch over services.
"""

import threading
import time

from audition.pipeline.platform import embedded_platform
from audition.pipeline.tending import note_broken_settings, tend_services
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


def main() -> None:
    loop = Loop("monitor")
    supervisor = Supervisor(loop.home, ["supervisor"])
    threading.Thread(target=_clean_history, args=(loop,), daemon=True).start()
    for _ in loop.rounds(_INTERVAL_SECONDS):
        if not (loop.home / "stack.json").exists():
            continue  # the home has been moved or deleted, and must not be made anew
        with loop.logging_errors("looking at the supervisor"):
            supervisor.check()
        if is_full(loop.home):
            continue  # a restart would fail, and count against its model
        with loop.logging_errors("rotating the logs"):
            retention.rotate_logs(loop.home)
        with loop.logging_errors("reading the settings"):
            try:
                last_valid.load_and_keep()
            except InvalidSettings:
                note_broken_settings(embedded_platform(last_valid.load_or_last_valid()))
                raise
        with loop.logging_errors("looking at the services"):
            tend_services(embedded_platform(last_valid.load_or_last_valid()))


if __name__ == "__main__":
    main()
