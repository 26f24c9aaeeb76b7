"""Starting runs in Airflow, off the request path, for as long as it takes Airflow to be there."""

import logging
import time
from collections import deque
from collections.abc import Callable

from sqlalchemy import select

from audition.errors import AuditionError
from audition.registry import logs, runs, submissions
from audition.registry.database import Database
from audition.registry.tables import DagRun, Submission
from audition.schemas.flow import Flow
from audition.schemas.status import Status
from audition.stack.rest import AirflowApi, AirflowRefused

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0  # seconds


class Dispatcher:
    """Each run is in the registry already, so the sweep starts any that is forgotten here."""

    def __init__(self, registry: Database, connect: Callable[[], AirflowApi]) -> None:
        self._registry = registry
        self._connect = connect
        self._api: AirflowApi | None = None
        self._waiting: deque[DagRun] = deque()
        self._pause, self._resume_at = _FIRST_PAUSE, 0.0

    def add(self, run: DagRun) -> None:
        self._waiting.append(run)
        self._resume_at = 0.0

    def recall(self) -> None:
        """Take up the submissions that an earlier gateway accepted and could not start."""
        with self._registry.read() as session:
            pending = select(Submission).filter_by(status=Status.PENDING)
            for submission in session.scalars(pending.order_by(Submission.created_at)).all():
                run = runs.current(session, Flow.SUBMISSION, submission)
                if run and not runs.stages(session, run.id):
                    self.add(run)

    def start_waiting(self) -> None:
        """One try at each. A run's id is fixed, so starting it twice does no harm."""
        if time.monotonic() < self._resume_at:
            return
        failed = False
        for run in list(self._waiting):
            try:
                self._start(run)
            except AuditionError as error:
                failed = True
                self._put_off(run, error)
            else:
                self._waiting.remove(run)
        if failed:
            self._resume_at = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        else:
            self._pause = _FIRST_PAUSE

    def _put_off(self, run: DagRun, error: AuditionError) -> None:
        self._api = None  # the embedded one may come back on another port
        log.warning("Run %s has to wait. %s", run.run_id, error)
        entry = (
            "Airflow refuses the run, which will be tried again. The gateway's log says why"
            if isinstance(error, AirflowRefused)
            else "Airflow is unavailable. The run starts when it is back"
        )
        with self._registry.write() as session:
            logs.append_once(session, run.submission_id, entry, "WARNING")

    def _start(self, run: DagRun) -> None:
        with self._registry.read() as session:
            wanted = runs.is_current(session, run, submissions.get(session, run.submission_id))
        if wanted:
            self._api = self._api or self._connect()
            self._api.trigger(run.flow.dag_id, run.run_id, {"submission_id": run.submission_id})
