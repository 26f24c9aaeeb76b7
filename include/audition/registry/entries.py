"""Who is in the arena, which of them is the baseline, and who stands in for it."""

from typing import TypeVarTuple

from sqlalchemy import ColumnElement, Select, and_, delete, func, or_, select
from sqlalchemy.orm import Session

from audition.errors import ErrorCode, InputError
from audition.registry import audit, competitions, logs
from audition.registry.arena_tables import ArenaState, CurrentRating, Entry, Share
from audition.registry.competition_tables import Competition
from audition.registry.tables import Submission
from audition.schemas.status import ACTIVE

_Columns = TypeVarTuple("_Columns")

_COMPETITION = select(func.coalesce(func.max(Competition.id), 0)).scalar_subquery()
_PINNED = select(ArenaState.pinned_baseline).scalar_subquery()
IS_CURRENT = Entry.competition == _COMPETITION
"""Whether an entry is of the current competition. Until one opens, all are."""
CURRENT_IDS = select(Entry.id).where(IS_CURRENT).correlate(None)
BATTLES = IS_CURRENT & or_(
    func.coalesce(Submission.competition_id, 0) == _COMPETITION, Submission.id == _PINNED
)
"""Whether an admitted submission belongs to the pool, in a query that joins its entry."""


def state(session: Session) -> ArenaState:
    return session.get_one(ArenaState, 1)


def enter(session: Session, submission: Submission) -> None:
    """On admission. Passing the gates again, within one attempt, restarts nothing."""
    attempt = {"submission_id": submission.id, "attempt": submission.attempt}
    if session.scalar(select(Entry).filter_by(**attempt)) is not None:
        return
    before = session.scalar(_last_competition(submission.id))
    session.add(Entry(**attempt, competition=before or submission.competition_id or 0))
    if before is None and submission.spec.baseline:
        _pin_as_asked(session, submission)
    elif submission.id == state(session).pinned_baseline:
        bring_into_competition(session, submission)


def counted_for(submission_id: str) -> tuple[ColumnElement[bool], ...]:
    """Picks the entries that its counts are summed over: those of its last competition."""
    last = _last_competition(submission_id).correlate(None).scalar_subquery()
    return Entry.submission_id == submission_id, Entry.competition == last


def _last_competition(submission_id: str) -> Select[int]:
    return select(func.max(Entry.competition)).where(Entry.submission_id == submission_id)


def bring_into_competition(session: Session, baseline: Submission) -> None:
    """Give an admitted baseline an entry with fresh counts, unless it has one in the current."""
    attempt = {"submission_id": baseline.id, "attempt": baseline.attempt}
    earlier = session.scalar(select(Entry).filter_by(**attempt).where(~IS_CURRENT))
    if earlier is None:
        return
    competition = session.scalars(select(_COMPETITION)).one()
    earlier.attempt = -earlier.id  # an attempt has one entry
    session.execute(delete(Share).filter_by(submission_id=baseline.id))
    session.flush()
    session.add(Entry(**attempt, competition=competition))


def _pin_as_asked(session: Session, submission: Submission) -> None:
    """Of two that ask, the one submitted later is the baseline, whichever is admitted first."""
    id_ = state(session).pinned_baseline
    pinned = session.get_one(Submission, id_) if id_ else None
    if pinned and pinned.spec.baseline and pinned.created_at > submission.created_at:
        entry = f"{pinned.id} stays the baseline, since it was submitted as that later"
        logs.append(session, submission.id, entry, "WARNING")
    else:
        pin_baseline(session, submission)
        asked = audit.first(session, "submission.submit", submission.id)
        actor, reason = (asked.actor, asked.reason) if asked else (submission.developer_uid, None)
        audit.record(session, actor, "baseline.pin", submission.id, reason, on_admission=True)


def names(session: Session) -> dict[int, str]:
    """Each entry's submission."""
    return dict(session.execute(select(Entry.id, Entry.submission_id)).all())


def join_admitted(query: Select[*_Columns]) -> Select[*_Columns]:
    """Narrow a query to the admitted submissions, each with the entry of its current attempt."""
    current = and_(Entry.submission_id == Submission.id, Entry.attempt == Submission.attempt)
    return query.join_from(Submission, Entry, current).where(Submission.admitted).order_by(Entry.id)


def join_pool(query: Select[*_Columns]) -> Select[*_Columns]:
    """The same, but in a competition only its baseline and its entries, also those that wait."""
    return join_admitted(query).where(BATTLES)


def baseline(session: Session) -> str | None:
    """The pinned one, or else the first admitted, unless that left before any battle.

    A competition has only a pinned one.
    """
    still_in = and_(Entry.attempt == Submission.attempt, Submission.status.in_(ACTIVE))
    return state(session).pinned_baseline or session.scalar(
        select(Entry.submission_id)
        .join(Submission)
        .where(or_(Entry.battles > 0, still_in), _COMPETITION == 0)
        .order_by(Entry.id)
        .limit(1)
    )


def reference(session: Session) -> str | None:
    """The model of the pool that the others are paired with and retired against.

    It is the baseline, or else a stand-in. That keeps its place for as long as it is in the pool:
    each new reference would be another chance for the betting test to err. A competition has
    no stand-in, since that would favour one entry.
    """
    for id_ in (baseline(session), state(session).stand_in):
        if id_ and session.get_one(Submission, id_).admitted:
            return id_
    if competitions.current(session):
        return None
    best_measured = (
        join_pool(select(Submission.id))
        .outerjoin(CurrentRating, CurrentRating.submission_id == Submission.id)
        .order_by(None)
        .order_by(
            func.coalesce(CurrentRating.anchored, False).desc(),
            func.coalesce(CurrentRating.battles, Entry.battles).desc(),
            Entry.id,
        )
    )
    return session.scalar(best_measured.limit(1))


def live_reference(session: Session) -> str | None:
    """What live traffic falls back on. If a competition has none, the team's oldest own model."""
    own = join_admitted(select(Submission.id)).where(Submission.competition_id.is_(None))
    return reference(session) or session.scalar(own.limit(1))


def appoint_stand_in(session: Session) -> bool:
    """Settle on a stand-in if the baseline needs a new one, and say whether it did."""
    absent, stand_in = baseline(session), reference(session)
    if absent is None or stand_in is None or stand_in in (absent, state(session).stand_in):
        return False
    state(session).stand_in = stand_in
    for id_ in (absent, stand_in):
        logs.append(session, id_, f"{stand_in} stands in for the baseline {absent}", "WARNING")
    return True


def baseline_is_returning(session: Session) -> bool:
    """Whether it is out of the pool only until it has passed the gates again."""
    id_ = baseline(session)
    submission = session.get_one(Submission, id_) if id_ else None
    return submission is not None and submission.status in ACTIVE and not submission.admitted


def baseline_warning(session: Session) -> str | None:
    id_, stand_in = baseline(session), reference(session)
    if id_ is None or id_ == stand_in:
        return None
    if baseline_is_returning(session):
        return (
            f"The baseline {id_} is out of the pool until it passes the gates again. Meanwhile "
            "no model is retired as weak."
        )
    if competitions.current(session):
        return (
            f"The baseline {id_} is out of the pool, so no entry is retired as weak. Redeploy it, "
            "or submit another with --baseline."
        )
    successor = stand_in or "the next model to be admitted"
    return (
        f"The baseline {id_} is out of the pool. It still anchors the ratings, and {successor} "
        "stands in for it in pairing and retirement. Redeploy it, or pin another with "
        "`audition baseline ID`."
    )


def pin_baseline(session: Session, submission: Submission) -> None:
    if not submission.admitted:
        raise InputError(
            f"{submission.id} is {submission.status} and not admitted, so nobody could battle it. "
            "Pin an admitted submission."
        )
    competition = competitions.current(session)
    if competition and not competition.closed_at and submission.competition_id == competition.id:
        raise InputError(
            f"{submission.id} is an entry in {competition.name}, and as the baseline it would have "
            "battles and protection that the others lack. Submit a reference with --baseline.",
            code=ErrorCode.COMPETITION_CONFLICT,
        )
    before = baseline(session)
    bring_into_competition(session, submission)
    state(session).pinned_baseline, state(session).stand_in = submission.id, None
    if before and before != submission.id:
        logs.append(session, before, f"{submission.id} replaces it as the baseline")
    logs.append_once(session, submission.id, f"{submission.id} is pinned as the baseline")


def unpin_baseline(session: Session) -> str | None:
    """Returns the one that was pinned, if any. Its votes stay."""
    pinned, state(session).pinned_baseline = state(session).pinned_baseline, None
    if pinned is None:
        return None
    logs.append(session, pinned, "it is no longer pinned as the baseline")
    if (after := baseline(session)) != pinned:
        state(session).stand_in = None
        if after:
            logs.append(session, after, "it is the baseline, as the first admitted")
    return pinned


def pinnable(session: Session, offset: int, limit: int) -> list[Submission]:
    """Those that `pin_baseline` takes, in the order of their admission."""
    query = join_admitted(select(Submission))
    if (competition := competitions.current(session)) and not competition.closed_at:
        query = query.where(Submission.competition_id.is_distinct_from(competition.id))
    return list(session.scalars(query.offset(offset).limit(limit)))
