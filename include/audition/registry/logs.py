"""Each submission's own append-only log."""

import logging
import re

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.errors import redact
from audition.registry.tables import LogEntry
from audition.schemas.record import LogLine

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # or a command that follows the log would print it twice

_MAX_ENTRY_LENGTH = 4000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def clean(text: str) -> str:
    """Text that is safe to store and to print: no credentials, no terminal escapes."""
    return _CONTROL.sub(" ", redact(text[:_MAX_ENTRY_LENGTH]))


def append(
    session: Session, submission_id: str, entry: str, level: str = "INFO", *, echo: bool = True
) -> None:
    """With `echo` it also goes to this process's own log, which in a task is Airflow's."""
    entry = clean(entry)
    session.add(LogEntry(submission_id=submission_id, level=level, entry=entry))
    if echo:
        log.log(logging.getLevelNamesMapping()[level], "[%s] %s", submission_id, entry)


def append_once(session: Session, submission_id: str, entry: str, level: str = "INFO") -> None:
    """For those who poll: say nothing if it was just said."""
    recent = select(LogEntry.entry).filter_by(submission_id=submission_id)
    if clean(entry) not in session.scalars(recent.order_by(LogEntry.id.desc()).limit(2)):
        append(session, submission_id, entry, level)


def read(
    session: Session, submission_id: str, after: int = 0, limit: int | None = None
) -> list[LogLine]:
    query = select(LogEntry).filter_by(submission_id=submission_id).where(LogEntry.id > after)
    return [
        LogLine(number=row.id, timestamp=row.at, level=row.level, entry=row.entry)
        for row in session.scalars(query.order_by(LogEntry.id).limit(limit))
    ]
