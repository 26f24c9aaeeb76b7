"""Asking for things to happen to a submission: register first, then start the DAG's run."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from audition.errors import Fault, PlatformError, describe
from audition.pipeline import intake, sources
from audition.registry import logs, open_registry, runs, submissions, tokens
from audition.registry.records import record_of
from audition.registry.tables import DagRun, Service
from audition.schemas.flow import Flow
from audition.schemas.record import LogLine, Record
from audition.schemas.spec import Spec
from audition.schemas.status import Status
from audition.settings import Settings
from audition.stack.rest import AirflowApi
from audition.stack.setup import airflow_for


@dataclass(frozen=True)
class StartedRun:
    submission_id: str
    flow: Flow
    run_id: str
    logged_before: int  # the number of the last log line that is older than this run


class Control:
    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        self.settings = settings
        self.registry = open_registry(settings)
        self._say = say
        self._api: AirflowApi | None = None

    def connect(self) -> AirflowApi:
        """Airflow's API. The embedded stack is started if it is not running."""
        self._api = self._api or airflow_for(self.settings, self._say)
        return self._api

    def submit(self, spec: Spec, hub_token: str | None) -> StartedRun:
        sealed = tokens.seal(self.settings, hub_token)
        self._require_unpaused(Flow.SUBMISSION)
        self._require_unpaused(Flow.EVALUATION)
        with self.registry.write() as session:
            run = intake.accept(session, spec, submissions.OPERATOR, sealed)
        return self._trigger(run, 0)

    def redeploy(self, submission_id: str, hub_token: str | None) -> StartedRun:
        sources.check_folders(self.registry, submission_id)
        logged, sealed = self._last_line(submission_id), tokens.seal(self.settings, hub_token)
        self._require_unpaused(Flow.SUBMISSION)
        self._require_unpaused(Flow.EVALUATION)
        with self.registry.write() as session:
            submission = submissions.get(session, submission_id)
            run = intake.accept_again(session, submission, submissions.OPERATOR, sealed)
        return self._trigger(run, logged)

    def start(self, flow: Flow, submission_id: str) -> StartedRun:
        """An evaluation or a teardown."""
        logged = self._last_line(submission_id)
        self._require_unpaused(flow)
        with self.registry.write() as session:
            run = intake.request(session, flow, submissions.get(session, submission_id))
        return self._trigger(run, logged)

    def deactivate(self, submission_id: str) -> None:
        with self.registry.write() as session:
            submission = submissions.get(session, submission_id)
            submissions.deactivate(session, submission, "a request to deactivate it", bar=True)

    def is_running(self, run: StartedRun) -> bool:
        """It, or a run that takes over from it."""
        if self.connect().run_state(run.flow.dag_id, run.run_id) in ("queued", "running"):
            return True
        return run.flow is not Flow.TEARDOWN and self.record(run.submission_id).awaits_verdict

    def record(self, submission_id: str) -> Record:
        with self.registry.read() as session:
            return record_of(session, submissions.get(session, submission_id), self.settings.arena)

    def records(self) -> list[Record]:
        with self.registry.read() as session:
            return [
                record_of(session, row, self.settings.arena)
                for row in submissions.everything(session)
            ]

    def log(self, submission_id: str, after: int = 0) -> list[LogLine]:
        with self.registry.read() as session:
            return logs.read(session, submissions.get(session, submission_id).id, after)

    def service_url(self, submission_id: str) -> str | None:
        with self.registry.read() as session:
            service = session.get(Service, submission_id)
            return service.url if service else None

    def _last_line(self, submission_id: str) -> int:
        return self.log(submission_id)[-1].number

    def _require_unpaused(self, flow: Flow) -> None:
        dag = self.connect().get("dags", flow.dag_id)
        if dag is None or dag["is_paused"]:
            raise PlatformError(
                f"The DAG {flow.dag_id} is {'paused' if dag else 'missing'} in the Airflow at "
                f"{self.connect().url}, so its runs would never start."
            )

    def _trigger(self, run: DagRun, logged: int) -> StartedRun:
        """The run is already tied to its attempt: however late it starts, it touches no other."""
        try:
            self.connect().trigger(
                run.flow.dag_id, run.run_id, {"submission_id": run.submission_id}
            )
        except BaseException as error:
            with self.registry.write() as session:
                _abandon(session, run, f"its run not starting. {describe(error)}")
            raise
        return StartedRun(run.submission_id, run.flow, run.run_id, logged)


def _abandon(session: Session, run: DagRun, reason: str) -> None:
    submission = submissions.get(session, run.submission_id)
    if not runs.is_current(session, run, submission):
        return
    if submission.status is Status.PENDING:
        submissions.move(session, submission, Status.FAILED, reason, Fault.PLATFORM)
    elif submission.status is Status.DEPLOYED and not submission.admitted:
        return  # it still needs a verdict, so the sweep starts the run
    elif run.flow is Flow.EVALUATION:
        submissions.call_off_evaluation(submission)
