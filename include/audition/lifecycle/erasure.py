"""Erasing a person, or all text past an age: first the rows, then the copies in the home's files.

Each erasure is recorded before it changes anything, so the sweep finishes one that was cut short.
"""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

from sqlalchemy import update
from sqlalchemy.orm import Session

from audition.artifacts.store import Store
from audition.errors import InputError, PlatformError, suggest
from audition.jobs.job import RESULT_FILE
from audition.jobs.messages import jobs_prefix
from audition.lifecycle.actions import OPERATOR, Requester
from audition.lifecycle.platform import embedded_stores
from audition.registry import (
    capacity,
    end_users,
    erasures,
    installation,
    keys,
    people,
    sqlite_files,
    voters,
)
from audition.registry.arena_tables import Voter
from audition.registry.database import Database
from audition.registry.erasure_tables import ErasureRow
from audition.registry.tables import ArtifactKind
from audition.schemas.audit import ERASED, without_name
from audition.schemas.erasure import Erasure
from audition.settings import Settings

WAIT_SECONDS = 15.0  # for readers of the registry, and for a job to take up its input
_PAUSE_SECONDS = 0.02  # SQLite keeps no queue, so those who wait need a gap
_JOBS = jobs_prefix(capacity.ARENA)

_IN_THE_LOG = "A long read keeps earlier pages in the registry's files. The next sweep clears them."
_IN_A_JOB = "A job that scores replies or trains on votes may have a copy, until it ends."

_purging = threading.Lock()  # erasures that come together share one rewrite


def erase(
    settings: Settings,
    registry: Database,
    name: str,
    backend: str | None = None,
    *,
    by: Requester = OPERATOR,
) -> Erasure:
    """A voter, or with `backend` one of its users by the name that it gives them."""
    with registry.write() as session:
        voter = _voter_of(session, name, backend)
        under_way = erasures.unfinished(session)
        begun = erasures.begin(session, voter) if voter else None
        if begun and begun.id not in under_way:
            # With no id and no count, either of which could lead from the request to the votes.
            by = replace(by, reason=without_name(by.reason, name))
            by.audit(session, "voter.erase", ERASED, backend=backend)
        enrolled = session.get(Voter, voter) if begun else None
        votes = enrolled.votes if enrolled else 0
        # Whoever asks again may have lost the answer to an erasure that was cut short.
        ids = [begun.id] if begun else under_way
    for id_ in ids:
        finish(registry, id_)
    with registry.read() as session:
        done = session.get_one(ErasureRow, begun.id) if begun else None
    remaining = []
    try:
        purge(registry)
    except PlatformError as error:
        remaining.append(str(error))
    if not _jobs_have_no_copy(settings, registry):
        remaining.append(_IN_A_JOB)
    return Erasure(
        found=done is not None,
        replies=done.replies if done else 0,
        comments=done.comments if done else 0,
        votes=votes,
        complete=not remaining,
        remaining=remaining,
    )


def finish(registry: Database, erasure_id: int) -> None:
    _in_steps(registry, partial(erasures.step, erasure_id=erasure_id))


def erase_older_than(registry: Database, moment: datetime, seconds: float) -> None:
    """The oldest first, for about that long."""
    end = time.monotonic() + seconds
    _in_steps(
        registry,
        lambda session: erasures.erase_older_than(session, moment) and time.monotonic() < end,
    )


def purge(registry: Database) -> None:
    """Clear the database's files of what has been erased. PostgreSQL's are beyond our reach."""
    end = time.monotonic() + WAIT_SECONDS
    with _purging:
        with registry.read() as session:
            due = erasures.unpurged(session)
        if not due:
            return
        if registry.is_sqlite:
            # First too, since each rewrite would add the whole file to a log that a reader holds.
            _empty_log(registry, end - time.monotonic())
            sqlite_files.clear_unused_space(
                registry,
                comments=any(each.comments for each in due),
                saved_chats=not all(each.is_end_user for each in due),
            )
            _empty_log(registry, WAIT_SECONDS)
        with registry.write() as session:
            session.execute(update(ErasureRow), [{"id": each.id, "purged": True} for each in due])


def compact(registry: Database) -> tuple[int, int]:
    """Rewrite a registry of any size. Returns its bytes before and after."""
    if not registry.is_sqlite:
        raise InputError("This is for SQLite. On PostgreSQL, run VACUUM FULL as the tables' owner.")
    sizes = sqlite_files.compact(registry)
    if not sqlite_files.empty_log(registry, WAIT_SECONDS):
        raise PlatformError("A long read keeps earlier pages in the files. Run this again later.")
    return sizes


def _voter_of(session: Session, name: str, backend: str | None) -> str | None:
    if backend is None:
        voters.check_name(name)
        # Once `Alice` is erased, a repeated request must not reach an `alice` who was held apart.
        if not erasures.was_lately_erased(session, name):
            name = people.resolve(session, name)
        return name if erasures.is_known(session, name) else None
    backends = keys.backend_names(session)
    if backend not in backends:
        backend = people.resolve(session, backend)
    if backend not in backends:
        raise InputError(f"There is no backend {backend!r:.80}.{suggest(backend, backends)}")
    return end_users.unlink(session, backend, name)


def _in_steps(registry: Database, step: Callable[[Session], bool]) -> None:
    while True:
        with registry.write() as session:
            start, more = time.monotonic(), step(session)
        if not more:
            return
        time.sleep(max(_PAUSE_SECONDS, time.monotonic() - start))


def _empty_log(registry: Database, seconds: float) -> None:
    if not sqlite_files.empty_log(registry, seconds):
        raise PlatformError(_IN_THE_LOG)


def _jobs_have_no_copy(settings: Settings, registry: Database) -> bool:
    """An embedded job has files from before its text is read until it has taken that up: see
    `users_text_for`. What a crash has left is deleted here."""

    def is_running() -> bool:
        with registry.read() as session:
            return capacity.has_job(session, capacity.ARENA)

    if settings.mode == "cluster":
        return not is_running()
    store = embedded_stores(settings, installation.id_of(registry))[ArtifactKind.MODEL]
    end = time.monotonic() + WAIT_SECONDS
    while inputs := _job_inputs(store):
        if not is_running():  # after the listing, since a job has its room before it has files
            for prefix in inputs:
                store.delete(prefix)
            break
        if time.monotonic() >= end:
            return False
        time.sleep(0.2)
    return True


def _job_inputs(store: Store) -> list[str]:
    top = store.uri(_JOBS)
    return [
        f"{_JOBS}{os.path.relpath(folder, top)}/"
        for folder, _, names in os.walk(top)  # which passes over a folder that goes meanwhile
        if folder != top and any(not name.startswith(RESULT_FILE) for name in names)
    ]
