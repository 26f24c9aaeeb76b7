"""Who is in the arena, and which of them is the baseline."""

from typing import TypeVarTuple

from sqlalchemy import Select, and_, or_, select
from sqlalchemy.orm import Session

from audition.errors import InputError
from audition.registry import logs
from audition.registry.arena_tables import ArenaState, Entry
from audition.registry.tables import Submission
from audition.submission.status import ACTIVE

_Columns = TypeVarTuple("_Columns")


def state(session: Session) -> ArenaState:
    return session.get_one(ArenaState, 1)


def enter(session: Session, submission: Submission) -> None:
    """On admission. Passing the gates again, within one attempt, restarts nothing."""
    attempt = {"submission_id": submission.id, "attempt": submission.attempt}
    if session.scalar(select(Entry).filter_by(**attempt)) is None:
        session.add(Entry(**attempt))


def join_pool(query: Select[*_Columns]) -> Select[*_Columns]:
    """Narrow a query to the admitted submissions, each with the entry of its current attempt."""
    current = and_(Entry.submission_id == Submission.id, Entry.attempt == Submission.attempt)
    return query.join_from(Submission, Entry, current).where(Submission.admitted).order_by(Entry.id)


def baseline(session: Session) -> str | None:
    """The pinned one, or else the first admitted, unless that left before any battle."""
    still_in = and_(Entry.attempt == Submission.attempt, Submission.status.in_(ACTIVE))
    return state(session).pinned_baseline or session.scalar(
        select(Entry.submission_id)
        .join(Submission)
        .where(or_(Entry.battles > 0, still_in))
        .order_by(Entry.id)
        .limit(1)
    )


def baseline_warning(session: Session) -> str | None:
    id_ = baseline(session)
    if id_ is None or session.get_one(Submission, id_).admitted:
        return None
    return (
        f"The baseline {id_} is out of the pool, so no model can be proven weaker than it. "
        "Redeploy it, or pin another with `audition baseline ID`."
    )


def pin_baseline(session: Session, submission: Submission) -> None:
    if not submission.admitted:
        raise InputError(
            f"{submission.id} is {submission.status} and not admitted, so nobody could battle it. "
            "Pin an admitted submission."
        )
    before = baseline(session)
    state(session).pinned_baseline = submission.id
    if before and before != submission.id:
        logs.append(session, before, f"{submission.id} replaces it as the baseline")
    logs.append_once(session, submission.id, f"{submission.id} is pinned as the baseline")
