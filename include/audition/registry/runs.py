"""DAG runs, and the stages that they go through."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.errors import Fault
from audition.registry import logs, measurements
from audition.registry.tables import DagRun, Measurement, StageRun, Submission, now
from audition.schemas.flow import Flow


def attempt_run_id(submission: Submission) -> str:
    """The id of an attempt's own submission run, and of the evaluation that that starts."""
    return f"{submission.id}__attempt_{submission.attempt}"


def find(session: Session, flow: Flow, run_id: str) -> DagRun | None:
    return session.scalar(select(DagRun).filter_by(flow=flow, run_id=run_id))


def bind(session: Session, flow: Flow, run_id: str, submission: Submission) -> DagRun:
    run = DagRun(flow=flow, run_id=run_id, submission_id=submission.id, attempt=submission.attempt)
    session.add(run)
    session.flush()
    return run


def succeed(session: Session, lost: DagRun, submission: Submission) -> DagRun:
    """Bind a run in place of a lost one. It inherits the scores that were found."""
    run = bind(session, lost.flow, f"{submission.id}__restart_{lost.id}", submission)
    run.restarts = lost.restarts + 1
    for score in session.scalars(select(Measurement).filter_by(run=lost.id)).all():
        measurements.add(session, run.id, score.topic, score.value, score.detail)
    return run


def current(session: Session, flow: Flow, submission: Submission) -> DagRun | None:
    """The one run of this flow that may change the submission: the newest of its attempt."""
    query = select(DagRun).filter_by(
        flow=flow, submission_id=submission.id, attempt=submission.attempt
    )
    return session.scalar(query.order_by(DagRun.id.desc()).limit(1))


def is_current(session: Session, run: DagRun, submission: Submission) -> bool:
    newest = current(session, run.flow, submission)
    return newest is not None and newest.id == run.id


def start_stage(session: Session, run: int, name: str, attempt: int) -> bool:
    """Note a try at a stage. False if this try had been noted already."""
    stage = session.get(StageRun, (run, name))
    if stage is None:
        session.add(StageRun(run=run, name=name, attempts=attempt))
        return True
    new = stage.attempts != attempt
    stage.attempts, stage.ended_at = attempt, None
    return new


def end_stage(
    session: Session, run: int, name: str, error: str | None = None, fault: Fault | None = None
) -> float:
    """Returns the seconds since the stage first started."""
    stage = session.get_one(StageRun, (run, name))
    stage.ended_at, stage.error, stage.fault = now(), error and logs.clean(error), fault
    return (stage.ended_at - stage.started_at).total_seconds()


def stages(session: Session, run: int) -> list[StageRun]:
    return list(session.scalars(select(StageRun).filter_by(run=run).order_by(StageRun.started_at)))
