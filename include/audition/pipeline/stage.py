"""What every stage shares: its run, its place in the record, and how it fails."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pydantic import JsonValue
from sqlalchemy.orm import Session

from audition.errors import Fault, PlatformError, Superseded, describe, error_for, fault_of
from audition.pipeline.platform import Platform
from audition.registry import artifacts, capacity, logs, runs, submissions
from audition.registry.tables import DagRun, Submission, now
from audition.schemas.flow import RETRIES, RETRY_SECONDS, Flow, will_retry
from audition.schemas.status import Status

MAX_RESTARTS = 2  # runs that may take over from the first of an attempt


def is_pending(submission: Submission) -> bool:
    return submission.status is Status.PENDING


def always(_: Submission) -> bool:
    return True


@dataclass(frozen=True)
class Stage:
    """A step of a DAG. Both of its functions can run twice without harm."""

    name: str
    work: Callable[["Run"], JsonValue]
    # Says what the work has to wait for. It is polled, away from any worker, until it says None.
    waiting_for: Callable[["Run"], str | None] = lambda _: None
    applies: Callable[[Submission], bool] = is_pending
    # A sensor's waiting is its work. Any other stage's is a queue, and is not timed.
    sensor: bool = False


@dataclass(frozen=True)
class Run:
    """One stage's view of its DAG run. Its only way to the submission checks that it has a say."""

    platform: Platform
    binding: DagRun
    stage: Stage

    @property
    def submission_id(self) -> str:
        return self.binding.submission_id

    @property
    def holder(self) -> str:
        """The name on this stage's leases. It is the same on a retry, which so takes them over."""
        return f"{self.submission_id}/{self.binding.id}/{self.stage.name}"

    def submission(self) -> Submission:
        with self.platform.registry.read() as session:
            return self._checked(session)

    @contextmanager
    def editing(self) -> Iterator[tuple[Session, Submission]]:
        with self.platform.registry.write() as session:
            submission = self._checked(session)
            session.get_one(DagRun, self.binding.id).alive_at = now()
            yield session, submission

    def log(self, entry: str, level: str = "INFO") -> None:
        with self.platform.registry.write() as session:
            logs.append(session, self.submission_id, f"{self.stage.name}: {entry}", level)

    def end_leases(self, session: Session) -> None:
        capacity.release(session, self.holder)
        artifacts.end_leases(session, self.holder)

    def _checked(self, session: Session) -> Submission:
        submission = submissions.get(session, self.submission_id)
        if not runs.is_current(session, self.binding, submission):
            raise Superseded(f"a later run has taken over {submission.id}")
        if not self.stage.applies(submission):
            raise Superseded(f"{submission.id} is now {submission.status}")
        return submission


class Waiting(Exception):
    """The stage cannot start yet. Try it again once its `waiting_for` says None."""


class ArtifactGone(PlatformError):
    """What an earlier stage built is no longer there, so no retry of this stage can help."""


def poll(run: Run, said: str | None = None) -> str | None:
    """What the stage is waiting for, logged unless it is what was `said` last time."""
    run.submission()
    reason = run.stage.waiting_for(run)
    if reason and reason != said:
        run.log(f"waiting for {reason}")
    return reason


def perform(run: Run, attempt: int = 1, *, retried: bool = True) -> JsonValue:
    """Make one try at a stage. Raises Waiting, Superseded, or an error that says whose it is."""
    try:
        if run.stage.sensor:
            _start(run, attempt)
        if reason := poll(run):
            raise Waiting(reason)
        _start(run, attempt)
        result = run.stage.work(run)
    except Waiting:
        raise
    except Superseded as reason:
        _end(run, attempt, f"called off, as {reason}")
        raise
    except Exception as error:
        cause, fault = describe(error), fault_of(error)
        if isinstance(error, ArtifactGone) and _start_over(run):
            outcome = "another run builds its artifacts again"
            _end(run, attempt, f"called off, as {outcome}. {cause}")
            raise Superseded(outcome) from None
        if retried and will_retry(fault, attempt):
            line = f"try {attempt} of {RETRIES + 1} failed, retrying in {RETRY_SECONDS} s. {cause}"
        else:
            line = f"failed ({fault} fault). {cause}"
        _end(run, attempt, line, cause, fault)
        raise error_for(fault, cause) from error
    _end(run, attempt)
    return result


def _start_over(run: Run) -> bool:
    """Hand a pending submission to a new run, in the same attempt."""
    if run.binding.flow is not Flow.SUBMISSION or run.binding.restarts >= MAX_RESTARTS:
        return False
    with run.editing() as (session, submission):
        successor = runs.succeed(session, run.binding, submission)
    with suppress(Exception):  # the sweep starts a run that Airflow has not heard of
        run.platform.start_run(successor.flow, successor.run_id, submission.id)
    return True


def _start(run: Run, attempt: int) -> None:
    with run.editing() as (session, _):
        new = runs.start_stage(session, run.binding.id, run.stage.name, attempt)
        if new and not run.stage.sensor:
            logs.append(session, run.submission_id, f"{run.stage.name}: started")


def _end(
    run: Run,
    attempt: int,
    line: str | None = None,
    error: str | None = None,
    fault: Fault | None = None,
) -> None:
    with run.platform.registry.write() as session:
        run.end_leases(session)
        runs.start_stage(session, run.binding.id, run.stage.name, attempt)
        seconds = runs.end_stage(session, run.binding.id, run.stage.name, error, fault)
        entry = f"{run.stage.name}: {line or f'done in {seconds:.1f} s'}"
        logs.append(session, run.submission_id, entry, "WARNING" if fault else "INFO")
