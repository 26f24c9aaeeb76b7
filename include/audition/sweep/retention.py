"""Erasing users' text by age, and finishing the erasures that were cut short."""

from datetime import timedelta
from functools import partial

from sqlalchemy import delete, exists, select

from audition.lifecycle import erasure
from audition.lifecycle.platform import Platform
from audition.registry import erasures, saved_chats
from audition.registry.erasure_tables import ErasureRow
from audition.registry.tables import now
from audition.sweep.report import Report

_SECONDS = 60  # of one sweep. A backlog takes several, which all do their other work first
_REMEMBERED = timedelta(days=1)  # far longer than any request is under way


def erase_old_text(platform: Platform, report: Report) -> None:
    days = platform.settings.sweep.retention_days
    if days is None:
        return
    moment = now() - timedelta(days=days)
    with platform.registry.read() as session:
        reply = session.scalar(erasures.older_than(moment).limit(1))
        due = reply is not None or saved_chats.has_older_than(session, moment)
    if due:
        report.do(
            f"erase the chats, replies and comments that are over {days:g} days old",
            "sweep.retention_days is set",
            partial(erasure.erase_older_than, platform.registry, moment, _SECONDS),
        )


def finish_erasures(platform: Platform, report: Report) -> None:
    registry = platform.registry
    with registry.read() as session:
        unfinished = erasures.unfinished(session)
    for id_ in unfinished:
        finish = partial(erasure.finish, registry, id_)
        report.do(f"finish erasure {id_}", "it has rows left to change", finish)
    with registry.read() as session:
        unpurged = erasures.unpurged(session)
    if unpurged:
        purge = partial(erasure.purge, registry)
        report.do("clear the registry's files of erased text", "they may hold copies", purge)


def forget_erasures(platform: Platform, report: Report) -> None:
    old = ErasureRow.purged, ErasureRow.at < now() - _REMEMBERED

    def forget() -> None:
        with platform.registry.write() as session:
            session.execute(delete(ErasureRow).where(*old))

    with platform.registry.read() as session:
        due = session.scalar(select(exists().where(*old)))
    if due:
        report.do("delete the records of finished erasures", "they are a day old", forget)
