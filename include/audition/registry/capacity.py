"""One budget for jobs and services, handed out first come, first served."""

import math
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import and_, delete, or_, select, update
from sqlalchemy.orm import Session

from audition.registry.tables import Reservation, Service, Submission, now
from audition.schemas.status import ACTIVE, ENDED, EvalStatus

LEASE = timedelta(seconds=120)
ARENA = "arena"  # owns the jobs that are no submission's. No submission's id can be this.
_NOT_BEING_EVALUATED = Submission.eval_status.is_distinct_from(EvalStatus.PENDING)
_IDLE = and_(Submission.status.in_(ENDED), _NOT_BEING_EVALUATED)


@dataclass(frozen=True)
class Budget:
    total: float
    kept_for_jobs: float
    unit: str

    @property
    def for_services(self) -> float:
        return self.total - self.kept_for_jobs


@dataclass(frozen=True)
class Standing:
    position: int  # in the queue; 0 once granted
    crowded_out: bool = False  # next in line, and it is other services that leave no room


def request(
    session: Session,
    budget: Budget,
    holder: str,
    owner: str,
    amount: float,
    *,
    for_service: bool,
    reach: float = math.inf,
) -> Standing:
    """Join the queue, or ask again: a place, or a job's share, lapses unless it is renewed.

    A service that wants more than `reach` may wait for ever, so it lets the others pass.
    """
    session.execute(delete(Reservation).where(Reservation.lease_ends_at < now()))
    everyone = list(session.scalars(select(Reservation).order_by(Reservation.id)))
    mine = next((row for row in everyone if row.holder == holder), None)
    if mine is None:
        mine = Reservation(
            holder=holder, submission_id=_submission(owner), for_service=for_service, amount=amount
        )
        session.add(mine)
        everyone.append(mine)
    if for_service and not mine.granted and mine.amount <= reach:
        everyone = _overtake(session, mine, everyone, reach)
    standing = Standing(0) if mine.granted or not amount else _standing(mine, everyone, budget)
    mine.granted = standing.position == 0
    mine.lease_ends_at = None if mine.granted and for_service else now() + LEASE
    return standing


def _overtake(
    session: Session, mine: Reservation, everyone: list[Reservation], reach: float
) -> list[Reservation]:
    stuck = [row for row in everyone if row.for_service and not row.granted and row.amount > reach]
    if not stuck or everyone.index(stuck[0]) > everyone.index(mine):
        return everyone
    for row in stuck:  # the queue is in the order of its ids, so each joins it anew
        session.flush()
        session.delete(row)
        session.flush()
        kept = ("holder", "submission_id", "for_service", "amount", "lease_ends_at")
        session.add(Reservation(**{name: getattr(row, name) for name in kept}))
    return list(session.scalars(select(Reservation).order_by(Reservation.id)))


def _submission(owner: str) -> str | None:
    return None if owner == ARENA else owner


def _standing(mine: Reservation, everyone: list[Reservation], budget: Budget) -> Standing:
    # Jobs and services queue apart: a service that waits for days must not hold up a job.
    queue = [row for row in everyone if not row.granted and row.for_service == mine.for_service]
    if ahead := queue.index(mine):
        return Standing(ahead + 1)
    granted = [row for row in everyone if row.granted]
    services = sum(row.amount for row in granted if row.for_service)
    if mine.for_service and services + mine.amount > budget.for_services:
        return Standing(1, crowded_out=True)
    return Standing(int(sum(row.amount for row in granted) + mine.amount > budget.total))


def shrink(session: Session, holder: str, amount: float) -> None:
    """Give back what a holder has beyond `amount`, without losing its turn."""
    larger = update(Reservation).filter_by(holder=holder).where(Reservation.amount > amount)
    session.execute(larger.values(amount=amount))


def release(session: Session, holder: str) -> None:
    session.execute(delete(Reservation).filter_by(holder=holder))


def queue_position(session: Session, submission_id: str) -> int | None:
    query = select(Reservation).filter_by(granted=False).where(Reservation.lease_ends_at > now())
    waiting = list(session.scalars(query.order_by(Reservation.id)))
    mine = next((row for row in waiting if row.submission_id == submission_id), None)
    if mine is None:
        return None
    return [row for row in waiting if row.for_service == mine.for_service].index(mine) + 1


def has_job(session: Session, owner: str) -> bool:
    """Whether a worker is following a job of the owner's, or is about to start one."""
    query = select(Reservation.id).filter_by(
        submission_id=_submission(owner), for_service=False, granted=True
    )
    return session.scalar(query.where(Reservation.lease_ends_at > now())) is not None


def stale(session: Session) -> list[str]:
    """The holders of leases that have lapsed, and of room for a service that will never start."""
    serviceless = select(Submission.id).where(
        Submission.status.not_in(ACTIVE),
        _NOT_BEING_EVALUATED,
        Submission.id.not_in(select(Service.submission_id)),
    )
    unused = Reservation.lease_ends_at.is_(None) & Reservation.submission_id.in_(serviceless)
    lapsed = Reservation.lease_ends_at < now()
    return list(session.scalars(select(Reservation.holder).where(or_(lapsed, unused))))


def next_to_give_way(session: Session) -> Submission | None:
    """The longest-running service of a submission that has ended and is not being evaluated."""
    return session.scalar(
        select(Submission)
        .join(Reservation)
        .where(Reservation.for_service, Reservation.granted, _IDLE)
        .order_by(Reservation.id)
        .limit(1)
    )
