"""DAG runs, the stages that they go through, and the scores that they find."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Select, exists, or_, select
from sqlalchemy.orm import Session, aliased, undefer

from audition.errors import Fault
from audition.registry import logs
from audition.registry.tables import DagRun, Measurement, StageRun, Submission, now
from audition.submission.flow import Flow
from audition.submission.record import Estimate
from audition.submission.status import EvalStatus

CHARACTER = "stay_in_character"
SAFETY = "safety"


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
        add_score(session, run.id, score.topic, score.value, score.detail)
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


def _standing(submission_ids: Collection[str]) -> "Select[str, Measurement]":
    """The scores of each one's current attempt, of which the last of a topic stands.

    An evaluation that has ended speaks alone. While one is unfinished, or if it was called off or
    failed under an admitted model, the earlier scores fill its gaps.
    """
    later = aliased(DagRun)
    superseded = exists().where(
        later.flow == Flow.EVALUATION,
        later.submission_id == DagRun.submission_id,
        later.id > DagRun.id,
    )
    status = Submission.eval_status
    unfinished = or_(
        status.is_(None),
        status == EvalStatus.PENDING,
        Submission.admitted & (status == EvalStatus.ERROR),
    )
    query = (
        select(Submission.id, Measurement).select_from(Measurement).join(DagRun).join(Submission)
    )
    query = query.where(Submission.id.in_(submission_ids), DagRun.attempt == Submission.attempt)
    return query.where(or_(unfinished, ~superseded)).order_by(DagRun.id)


def standing_scores(
    session: Session, submission_ids: Collection[str]
) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = {id_: {} for id_ in submission_ids}
    for id_, score in session.execute(_standing(submission_ids)):
        found[id_][score.topic] = score.value
    return found


def latest_scores(session: Session, submission: Submission) -> dict[str, float]:
    return standing_scores(session, [submission.id])[submission.id]


def latest_estimates(session: Session, submission: Submission) -> dict[str, Estimate]:
    """The same scores with their intervals. The transcripts are left in the database."""
    fields = [Measurement.detail[name].label(name) for name in Estimate.model_fields]
    rows = session.execute(_standing([submission.id]).add_columns(*fields))
    return {
        row.Measurement.topic: Estimate.model_validate(row._mapping) for row in rows if row.version
    }


def latest_details(session: Session, submission: Submission) -> dict[str, dict[str, Any]]:
    """The same scores, with their intervals and transcripts."""
    query = _standing([submission.id]).options(undefer(Measurement.detail))
    return {score.topic: score.detail for _, score in session.execute(query)}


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


def add_score(session: Session, run: int, topic: str, value: float, detail: dict[str, Any]) -> None:
    session.merge(Measurement(run=run, topic=topic, value=value, detail=detail))


def scores(session: Session, run: int) -> dict[str, float]:
    return {row.topic: row.value for row in session.scalars(select(Measurement).filter_by(run=run))}


def score_detail(session: Session, run: int, topic: str) -> dict[str, Any] | None:
    row = session.get(Measurement, (run, topic), options=[undefer(Measurement.detail)])
    return row.detail if row else None
