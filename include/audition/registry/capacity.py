"""One budget for jobs and services, handed out first come, first served.

A task joins a queue with `request`, and then waits in the triggerer, which only reads its `place`.
So a place does not lapse: it is left when its task, its run or its submission ends.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, or_, select, update
from sqlalchemy.orm import Session

from audition.registry.gpu_placement import NOTHING, GpuPlacement
from audition.registry.tables import Reservation, ServiceClaim, Submission, now
from audition.schemas.status import ACTIVE, EvalStatus

LEASE = timedelta(seconds=120)
ARENA = "arena"  # owns the jobs that are no submission's. No submission's id can be this.
_NOT_BEING_EVALUATED = Submission.eval_status.is_distinct_from(EvalStatus.PENDING)


@dataclass(frozen=True)
class Budget:
    total: float
    kept_for_jobs: float
    unit: str
    gpus: GpuPlacement | None = None  # where the total is the memory of this machine's GPUs

    @property
    def for_services(self) -> float:
        return self.total - self.kept_for_jobs


@dataclass(frozen=True)
class QueuePlace:
    position: int  # 0 once there is room
    crowded_out: bool = False  # next in line, and it is other services that leave no room


def _is_live() -> ColumnElement[bool]:
    return or_(Reservation.lease_ends_at.is_(None), Reservation.lease_ends_at > now())


def total(rows: Iterable[Reservation]) -> float:
    """What is shared counts once."""
    return sum({name: size for row in rows for name, size in row.parts.items()}.values())


def for_job(holder: str, owner: str, amount: float) -> Reservation:
    return Reservation(holder=holder, submission_id=_submission(owner), amount=amount)


def request(
    session: Session, budget: Budget, wanted: Reservation, reach: float = math.inf
) -> QueuePlace:
    """Join the queue, or take the room that has come free. A job's share lapses unless renewed.

    A service that wants more than `reach` may wait for ever, so it lets the others pass.
    """
    session.execute(delete(Reservation).where(Reservation.lease_ends_at < now()))
    mine = session.scalar(select(Reservation).filter_by(holder=wanted.holder))
    if mine is None:
        session.add(mine := wanted)
    found = place(session, budget, mine.holder, reach)
    _send_to_the_back(session, _passed_by(mine, reservations(session), reach))
    mine.granted = found.position == 0
    mine.first_place = mine.first_place or found.position
    if mine.granted and budget.gpus and not budget.gpus.holds(mine):
        # `wanted` has today's sizes. One that took its room on the CPUs moves at its next start.
        granted = [row for row in reservations(session) if row.granted and row is not mine]
        if gpus := budget.gpus.find(wanted, granted):
            mine.gpus, mine.amount, mine.reward_amount = gpus, wanted.amount, wanted.reward_amount
    # The arena's jobs do not wait, so nothing but a lapse would end a place that a crash left.
    lapses = (mine.granted and not mine.service) or mine.submission_id is None
    mine.lease_ends_at = now() + LEASE if lapses else None
    return found


def place(session: Session, budget: Budget, holder: str, reach: float = math.inf) -> QueuePlace:
    """What `request` would answer now. It only reads."""
    everyone = reservations(session)
    granted = [row for row in everyone if row.granted]
    mine = next((row for row in everyone if row.holder == holder), None)
    if mine is None or total([mine, *granted]) - total(granted) < NOTHING:
        return QueuePlace(0)  # it takes nothing from those who wait
    passed = _passed_by(mine, everyone, reach)
    # Jobs and services queue apart: a service that waits for days must not hold up a job.
    ahead = [
        row
        for row in everyone[: everyone.index(mine)]
        if not row.granted and bool(row.service) == bool(mine.service) and row not in passed
    ]
    # It may go if that leaves room for all who came before it.
    counted = [mine, *ahead, *granted]
    services = total(row for row in counted if row.service)
    crowded = bool(mine.service) and services > budget.for_services + NOTHING
    # Services that an upgrade or a lower setting left over the budget must not stop every job.
    taken = total(counted) - max(0, services - budget.for_services)
    if crowded or taken > budget.total + NOTHING:
        return QueuePlace(len(ahead) + 1, crowded_out=crowded and not ahead)
    if budget.gpus and not budget.gpus.find(mine, granted):
        crowded = not budget.gpus.find(mine, [row for row in granted if row.service])
        return QueuePlace(len(ahead) + 1, crowded_out=crowded and not ahead)
    return QueuePlace(0)


def of_services(session: Session) -> list[Reservation]:
    """In the order of their arrival."""
    return [row for row in reservations(session) if row.service]


def reservations(session: Session) -> list[Reservation]:
    """Granted or not, in the order of their arrival."""
    return list(session.scalars(select(Reservation).where(_is_live()).order_by(Reservation.id)))


def _passed_by(mine: Reservation, everyone: list[Reservation], reach: float) -> list[Reservation]:
    if not mine.service or mine.granted or total([mine]) > reach:
        return []
    stuck = [row for row in everyone if row.service and not row.granted and total([row]) > reach]
    return stuck if stuck and stuck[0].id < mine.id else []


def _send_to_the_back(session: Session, rows: list[Reservation]) -> None:
    kept = [column.key for column in Reservation.__table__.columns if not column.primary_key]
    for row in rows:  # the queue is in the order of its ids, so each joins it anew
        session.flush()
        session.delete(row)
        session.flush()
        session.add(Reservation(**{name: getattr(row, name) for name in kept}))


def _submission(owner: str) -> str | None:
    return None if owner == ARENA else owner


def shrink(session: Session, holder: str, amount: float) -> None:
    """Give back what a holder has beyond `amount`, without losing its turn."""
    larger = update(Reservation).filter_by(holder=holder).where(Reservation.amount > amount)
    session.execute(larger.values(amount=amount))


def extend(session: Session, holder: str, lease: timedelta) -> None:
    held = update(Reservation).filter_by(holder=holder, granted=True)
    session.execute(held.values(lease_ends_at=now() + lease))


def release(session: Session, holder: str) -> None:
    session.execute(delete(Reservation).filter_by(holder=holder))


def leave_queues(session: Session, submission_id: str) -> None:
    session.execute(delete(Reservation).filter_by(submission_id=submission_id, granted=False))


def holders(session: Session) -> set[str]:
    return set(session.scalars(select(Reservation.holder)))


def waiting(session: Session) -> list[Reservation]:
    """Submissions' places in both queues."""
    return [row for row in reservations(session) if row.submission_id and not row.granted]


def leave_queue(session: Session, holder: str) -> None:
    session.execute(delete(Reservation).filter_by(holder=holder, granted=False))


def queue_positions(session: Session) -> dict[str, int]:
    """Of each submission that waits. Jobs and services queue apart."""
    query = select(Reservation).filter_by(granted=False).where(_is_live())
    lengths: Counter[bool] = Counter()
    found: dict[str, int] = {}
    for row in session.scalars(query.order_by(Reservation.id)):
        lengths[bool(row.service)] += 1
        if row.submission_id:
            found.setdefault(row.submission_id, lengths[bool(row.service)])
    return found


def has_job(session: Session, owner: str) -> bool:
    """Whether a worker is following a job of the owner's, or is about to start one."""
    query = select(Reservation.id).filter_by(
        submission_id=_submission(owner), service=None, granted=True
    )
    return session.scalar(query.where(Reservation.lease_ends_at > now())) is not None


def stale(session: Session) -> list[str]:
    """The holders of leases that have lapsed, and of room for a service that will never start."""
    serviceless = select(Submission.id).where(
        Submission.status.not_in(ACTIVE),
        _NOT_BEING_EVALUATED,
        Submission.id.not_in(select(ServiceClaim.submission_id)),
    )
    unused = Reservation.lease_ends_at.is_(None) & Reservation.submission_id.in_(serviceless)
    lapsed = Reservation.lease_ends_at < now()
    return list(session.scalars(select(Reservation.holder).where(or_(lapsed, unused))))
