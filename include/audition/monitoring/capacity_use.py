"""Who holds the capacity and who waits for it, from the registry alone."""

import math
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.registry import capacity, platform_state
from audition.registry.tables import Reservation, Submission
from audition.schemas.capacity import Capacity, Holder, Use, Waiter
from audition.schemas.views import Page


def capacity_use(session: Session, limit: int, offset: int) -> Capacity:
    """`limit` and `offset` are those of the queue."""
    state, everyone = platform_state.get(session), capacity.reservations(session)
    granted = [row for row in everyone if row.granted]
    waiting = [row for row in everyone if not row.granted]
    used, free = capacity.total(granted), None
    budget = None if state.budget == math.inf else state.budget
    if budget is not None and state.kept_for_jobs is not None:
        services = capacity.total(row for row in granted if row.service)
        free = max(0, budget - services - max(state.kept_for_jobs, used - services))
    queue = [
        *enumerate((row for row in waiting if row.service), start=1),
        *enumerate((row for row in waiting if not row.service), start=1),
    ]
    shown = _waiters(session, queue[offset : offset + limit + 1], granted)
    return Capacity(
        unit=state.budget_unit,
        budget=budget,
        kept_for_jobs=state.kept_for_jobs,
        swept_at=state.swept_at,
        used=used,
        free_for_services=free,
        wanted=capacity.total(everyone) - used,
        waiting=len(waiting),
        hold=platform_state.hold_on_new(state),
        holders=_holders(granted),
        queue=Page.of(shown, limit, offset),
    )


def _use(row: Reservation) -> Use:
    return "service" if row.service else "job"


def _holders(granted: Sequence[Reservation]) -> list[Holder]:
    """The largest first."""
    sharing = defaultdict(list)
    for row in granted:
        sharing[row.service or row.holder].append(row)
    holders = [
        Holder(
            use=_use(rows[0]),
            submission_ids=[row.submission_id for row in rows if row.submission_id],
            amount=capacity.total(rows),
        )
        for rows in sharing.values()
    ]
    return sorted(holders, key=lambda holder: -holder.amount)


def _waiters(
    session: Session, places: Sequence[tuple[int, Reservation]], granted: Sequence[Reservation]
) -> list[Waiter]:
    held = {name for row in granted for name in row.parts}
    theirs = Submission.id.in_([row.submission_id for _, row in places if row.submission_id])
    query = select(Submission.id, Submission.developer_uid).where(theirs)
    owners = dict(session.execute(query).all())
    return [
        Waiter(
            use=_use(row),
            position=position,
            submission_id=row.submission_id,
            developer_uid=owners[row.submission_id] if row.submission_id else None,
            amount=sum(size for name, size in row.parts.items() if name not in held),
        )
        for position, row in places
    ]
