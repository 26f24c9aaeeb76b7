"""Finding trainings and their models, and each training's log."""

import logging

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.errors import ErrorCode, Fault, InputError
from audition.inputs.repo_names import trained_id, trained_name
from audition.registry import logs, outbox
from audition.registry.tables import Submission, spec_field
from audition.registry.training_tables import TrainingLogEntry, TrainingRow
from audition.schemas.record import LogLine, ModelFacts
from audition.schemas.status import Status
from audition.schemas.training import Training, TrainingStatus
from audition.schemas.webhooks import EventType, TrainingEvent

_LARGEST_ID = 2**31 - 1  # that PostgreSQL can be asked for


def get(session: Session, training_id: int) -> TrainingRow:
    found = session.get(TrainingRow, training_id) if 0 < training_id <= _LARGEST_ID else None
    if found is None:
        raise InputError(f"There is no training {training_id}.", code=ErrorCode.NO_SUCH_TRAINING)
    return found


def everything(session: Session) -> list[TrainingRow]:
    """The newest first."""
    return list(session.scalars(select(TrainingRow).order_by(TrainingRow.id.desc())))


def running(session: Session) -> TrainingRow | None:
    """There is never more than one."""
    return session.scalar(select(TrainingRow).filter_by(status=TrainingStatus.RUNNING))


def of_run(session: Session, run_id: str) -> TrainingRow | None:
    return session.scalar(select(TrainingRow).filter_by(run_id=run_id))


def named(session: Session, source: str | None) -> TrainingRow | None:
    """The training whose model a `reward_repo` names. None where it names a repo or a folder."""
    if (id_ := trained_id(source)) is None:
        return None
    found = get(session, id_)
    if found.model is None:
        raise InputError(f"There is no model {source}, as its training is {found.status.words}.")
    return found


def facts_of(session: Session, source: str | None) -> ModelFacts | None:
    found = named(session, source)
    return found.model if found else None


def users(session: Session, training: TrainingRow) -> list[str]:
    """The submissions that name its model, and that have not been torn down."""
    names_it = spec_field("reward_repo").as_string() == trained_name(training.id)
    query = select(Submission.id).where(names_it, Submission.status != Status.TORNDOWN)
    return list(session.scalars(query.order_by(Submission.created_at)))


def with_useless_files(session: Session) -> list[TrainingRow]:
    """Those that have ended with no model, or were deleted, and may still have files."""
    query = select(TrainingRow).where(
        TrainingRow.prefix.is_not(None),
        TrainingRow.model.is_(None),
        TrainingRow.status != TrainingStatus.RUNNING,
    )
    return list(session.scalars(query))


def end(session: Session, training: TrainingRow, status: TrainingStatus, reason: str) -> None:
    training.status, training.reason = status, logs.clean(reason)
    training.fault = (training.fault or Fault.PLATFORM) if status is TrainingStatus.FAILED else None
    entry = f"training {training.id} is now {status.words}. {reason}"
    note(session, training.id, entry, "ERROR" if status is TrainingStatus.FAILED else "INFO")
    if status is not TrainingStatus.DELETED:
        ended = TrainingEvent(training_id=training.id, status=status)
        outbox.add(session, EventType.TRAINING_ENDED, ended)


def note(
    session: Session, training_id: int, entry: str, level: str = "INFO", *, echo: bool = True
) -> None:
    """Unless it was just said. With `echo` it also goes to this process's own log."""
    entry = logs.clean(entry)
    if entry != last_entry(session, training_id):
        session.add(TrainingLogEntry(training_id=training_id, level=level, entry=entry))
        if echo:
            logs.log.log(logging.getLevelNamesMapping()[level], "%s", entry)


def last_entry(session: Session, training_id: int) -> str | None:
    entries = select(TrainingLogEntry.entry).filter_by(training_id=training_id)
    return session.scalar(entries.order_by(TrainingLogEntry.id.desc()).limit(1))


def log_of(
    session: Session, training_id: int, after: int = 0, limit: int | None = None
) -> list[LogLine]:
    query = select(TrainingLogEntry).filter_by(training_id=get(session, training_id).id)
    later = query.where(TrainingLogEntry.id > after).order_by(TrainingLogEntry.id).limit(limit)
    return [
        LogLine(number=row.id, timestamp=row.at, level=row.level, entry=row.entry)
        for row in session.scalars(later)
    ]


def view(training: TrainingRow) -> Training:
    return Training(
        training_id=training.id,
        status=training.status,
        recommended=training.status is TrainingStatus.RECOMMENDED,
        reason=training.reason,
        fault=training.fault,
        requested_by=training.requested_by,
        timestamp=training.created_at,
        base_repo=training.base_repo,
        base_revision=training.base.revision if training.base else None,
        collected=training.collected,
        report=training.report,
        reward_repo=trained_name(training.id) if training.model else None,
        files=training.files or {},
        submission_id=training.submission_id,
    )
