"""How much of the capacity the pool holds, and how much of it a newcomer is waiting for."""

import math

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.registry import entries
from audition.registry.capacity import Budget, is_live
from audition.registry.tables import Reservation, Submission

_SERVICES = (
    select(Submission.id, Reservation.amount).join(Reservation).where(Reservation.for_service)
)


def held(session: Session) -> dict[str, float]:
    """What each submission's service takes."""
    return dict(session.execute(_SERVICES.where(Reservation.granted)).all())


def reach(session: Session, budget: Budget, min_pool: int) -> float:
    """The largest service that retirement is sure to make room for, whichever models it keeps."""
    pool = dict(session.execute(_SERVICES.where(Reservation.granted, Submission.admitted)).all())
    reference = entries.reference(session)
    protected = [pool.pop(reference)] if reference in pool else []
    protected += sorted(pool.values(), reverse=True)
    return budget.for_services - sum(protected[:min_pool])


def room_for_pool(session: Session, budget: Budget) -> float:
    """The most that the pool can hold if the head of the queue is to get its service."""
    waiting = _SERVICES.where(~Reservation.granted, is_live())
    first = session.execute(waiting.order_by(Reservation.id).limit(1)).first()
    return budget.for_services - first.amount if first else math.inf
