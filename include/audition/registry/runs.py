"""DAG runs, and the stages that they go through."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.errors import Fault
from audition.registry import artifacts, capacity, logs, measurements
from audition.registry.tables import DagRun, Dispatch, Measurement, StageRun, Submission, now
from audition.schemas.flow import Flow
from audition.schemas.status import Status

# A run's outcome is one of these, or else the status that it left its submission in.
ADMITTED = "admitted"
SUPERSEDED = "superseded"
UNJUDGED = "unjudged"  # a gate gave no score, so a model that was admitted before stays so


def attempt_run_id(submission: Submission) -> str:
    """The id of an attempt's own submission run, and of the evaluation that that starts."""
    return f"{submission.id}__attempt_{submission.attempt}"


def expiry_run_id(submission: Submission) -> str:
    """The id of the teardown at the end of an attempt's grace period."""
    return f"{submission.id}__expiry_{submission.attempt}"


def find(session: Session, flow: Flow, run_id: str) -> DagRun | None:
    return session.scalar(select(DagRun).filter_by(flow=flow, run_id=run_id))


def add(
    session: Session,
    flow: Flow,
    run_id: str,
    submission: Submission,
    dispatch: Dispatch = Dispatch.WAITING,
) -> DagRun:
    """The dispatcher hands it to Airflow once the transaction has committed."""
    run = DagRun(
        flow=flow,
        run_id=run_id,
        submission_id=submission.id,
        attempt=submission.attempt,
        dispatch=dispatch,
    )
    session.add(run)
    session.flush()
    return run


def add_successor(session: Session, lost: DagRun, submission: Submission) -> DagRun:
    """A run in place of a lost one. It inherits the scores that were found."""
    run = add(session, lost.flow, f"{submission.id}__restart_{lost.id}", submission)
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


def deciding(session: Session, submission: Submission) -> DagRun | None:
    """The run whose verdict it awaits."""
    flow = Flow.SUBMISSION if submission.status is Status.PENDING else Flow.EVALUATION
    return current(session, flow, submission)


def is_current(session: Session, run: DagRun, submission: Submission) -> bool:
    newest = current(session, run.flow, submission)
    return newest is not None and newest.id == run.id


def is_awaited(session: Session, run: DagRun, submission: Submission) -> bool:
    """Whether the submission still needs this very run."""
    return submission.awaits(run.flow) and is_current(session, run, submission)


def first_dispatched(session: Session, flow: Flow, beside: DagRun) -> DagRun | None:
    """The first run of this flow that Airflow got in the same attempt."""
    query = select(DagRun).filter_by(
        flow=flow,
        submission_id=beside.submission_id,
        attempt=beside.attempt,
        dispatch=Dispatch.DISPATCHED,
    )
    return session.scalar(query.order_by(DagRun.id).limit(1))


def holder(run: DagRun, stage: str = "") -> str:
    """The name on a stage's leases. It is the same on a retry, which so takes them over."""
    return f"{run.submission_id}/{run.id}/{stage}"


def stage_of_holder(session: Session, name: str) -> tuple[DagRun, str]:
    _, run, stage = name.split("/")
    return session.get_one(DagRun, int(run)), stage


def end_leases(session: Session, run: DagRun) -> None:
    """Of all its stages, so that nobody has to wait for them to lapse."""
    for name in capacity.holders(session) | artifacts.holders(session):
        if name.startswith(holder(run)):
            capacity.release(session, name)
            artifacts.end_leases(session, name)


def start_stage(
    session: Session, run: int, name: str, try_number: int, afresh: bool = False
) -> bool:
    """Note a try at a stage. False if it had been noted already. `afresh` restarts its clock."""
    stage = session.get(StageRun, (run, name))
    if stage is None:
        session.add(StageRun(run=run, name=name, tries=try_number))
        return True
    new = stage.tries != try_number
    stage.tries, stage.ended_at, stage.error_code = try_number, None, None
    if new:
        stage.progress = None
    if new and afresh:
        stage.started_at, stage.error, stage.fault = now(), None, None
    return new


def end_stage(
    session: Session,
    run: int,
    name: str,
    error: str | None = None,
    fault: Fault | None = None,
    error_code: str | None = None,
) -> float:
    """Returns the seconds since the stage first started."""
    stage = session.get_one(StageRun, (run, name))
    stage.ended_at, stage.error = now(), error and logs.clean(error)
    stage.fault, stage.error_code, stage.progress = fault, error_code, None
    return (stage.ended_at - stage.started_at).total_seconds()


def stages(session: Session, run: int) -> list[StageRun]:
    return list(session.scalars(select(StageRun).filter_by(run=run).order_by(StageRun.started_at)))
