"""How much of the capacity the pool holds, and what would make room for a newcomer."""

import math

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.registry import capacity, entries
from audition.registry.capacity import Budget
from audition.registry.tables import Reservation, Submission


def held(session: Session) -> dict[str | None, dict[str, float]]:
    """The parts that each submission holds, but for those that the head of the queue needs too."""
    needed = _needed_next(session)
    return {
        row.submission_id: {name: size for name, size in row.parts.items() if name not in needed}
        for row in capacity.of_services(session)
        if row.granted
    }


def room_for_pool(session: Session, budget: Budget) -> float:
    """The most that the pool can hold of those parts if the head of the queue is to be served."""
    needed = _needed_next(session)
    return budget.for_services - sum(needed.values()) if needed else math.inf


def reach(session: Session, budget: Budget, min_pool: int) -> float:
    """The largest service that retirement is sure to make room for, whichever models it keeps."""
    pool = [row for row, submission in _holders(session) if submission.admitted]
    reference = entries.reference(session)
    protected = [row for row in pool if row.submission_id == reference][:min_pool]
    while len(protected) < min_pool and (others := [row for row in pool if row not in protected]):
        protected.append(max(others, key=lambda row: capacity.total([row, *protected])))
    return budget.for_services - capacity.total(protected)


def next_to_give_way(session: Session) -> Submission | None:
    """The first idle submission that holds a part which only idle ones hold."""
    holders = _holders(session)
    in_use = {name for row, submission in holders if not submission.is_idle for name in row.parts}
    in_use |= _needed_next(session).keys()
    for row, submission in holders:
        if submission.is_idle and any(row.parts[name] for name in row.parts.keys() - in_use):
            return submission
    return None


def _holders(session: Session) -> list[tuple[Reservation, Submission]]:
    query = select(Reservation, Submission).join(Submission).order_by(Reservation.id)
    rows = session.execute(query.where(Reservation.granted, Reservation.service.is_not(None)))
    return [(row, submission) for row, submission in rows]


def _needed_next(session: Session) -> dict[str, float]:
    return next((row.parts for row in capacity.of_services(session) if not row.granted), {})
