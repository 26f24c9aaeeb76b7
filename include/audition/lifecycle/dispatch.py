"""The one way that a run starts: it is recorded as wanted, and then handed to Airflow from here.

A run that Airflow does not take stays waiting in the registry. The gateway keeps trying those,
and so do the sweep on each tick and a command for as long as it follows one.
"""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import select

from audition.errors import AuditionError
from audition.lifecycle.airflow_api import AirflowApi, AirflowDown, AirflowRefused
from audition.registry import logs, runs, submissions
from audition.registry.database import Database
from audition.registry.tables import DagRun, Dispatch

log = logging.getLogger(__name__)


_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0  # seconds


class _Delay(NamedTuple):
    cause: type[AuditionError]
    seconds: float
    until: float


class Dispatcher:
    def __init__(self, registry: Database, connect: Callable[[], AirflowApi]) -> None:
        self._registry = registry
        self._connect = connect
        self._delays: dict[int, _Delay] = {}  # by the run that has to wait

    def waiting(self, submission_id: str | None = None) -> list[DagRun]:
        """The oldest first."""
        query = select(DagRun).filter_by(dispatch=Dispatch.WAITING).order_by(DagRun.id)
        if submission_id:
            query = query.filter_by(submission_id=submission_id)
        with self._registry.read() as session:
            return list(session.scalars(query))

    def dispatch_waiting(self, submission_id: str | None = None) -> None:
        """One try at each, less and less often. A submission's log says if its run has to wait."""
        waiting = [run for run in self.waiting(submission_id) if self._is_due(run)]
        for index, run in enumerate(waiting):
            try:
                self.dispatch(run)
            except AirflowDown as error:  # the others would each wait for their own time-out
                for each in waiting[index:]:
                    self._delay(each, error)
                return
            except AuditionError as error:
                self._delay(run, error)

    def dispatch(self, run: DagRun) -> None:
        with self._registry.read() as session:
            submission = submissions.get(session, run.submission_id)
            wanted = runs.is_awaited(session, run, submission)
        paused = False
        if wanted:
            airflow = self._connect()
            paused = airflow.is_paused(run.flow.dag_id)
            airflow.trigger(run)
        with self._registry.write() as session:
            row = session.get_one(DagRun, run.id)
            if row.dispatch is not Dispatch.DISPATCHED:  # or another process was quicker
                row.dispatch = Dispatch.DISPATCHED if wanted else Dispatch.DROPPED
            if paused:
                entry = f"waiting for an operator to unpause the DAG {run.flow.dag_id} in Airflow"
                logs.append_once(session, run.submission_id, entry, "WARNING")
        self._delays.pop(run.id, None)

    def _is_due(self, run: DagRun) -> bool:
        return run.id not in self._delays or time.monotonic() >= self._delays[run.id].until

    def _delay(self, run: DagRun, error: AuditionError) -> None:
        before = self._delays.get(run.id)
        seconds = min(2 * before.seconds, _LONGEST_PAUSE) if before else _FIRST_PAUSE
        self._delays[run.id] = _Delay(type(error), seconds, time.monotonic() + seconds)
        if before and before.cause is type(error):
            return
        log.warning("Run %s has to wait. %s", run.run_id, error)
        entry = (
            "Airflow refuses the run, which will be tried again. The gateway's log says why"
            if isinstance(error, AirflowRefused)
            else "Airflow is unavailable. The run starts when it is back"
        )
        with self._registry.write() as session:
            logs.append_once(session, run.submission_id, entry, "WARNING")
