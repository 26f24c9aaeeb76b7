"""What was last seen of Airflow and the sweep, the holds that follow, and the count of faults."""

from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.errors import Fault
from audition.registry.capacity import Budget
from audition.registry.monitoring_tables import FaultCount, PlatformState
from audition.registry.tables import Submission, now
from audition.schemas.hold import Hold, HoldCode
from audition.schemas.status import Status

# A gateway asks Airflow every few seconds. With none running, nothing is known for long.
_RECENT = timedelta(seconds=60)


def get(session: Session) -> PlatformState:
    return session.scalars(select(PlatformState)).one()


def is_recent(state: PlatformState) -> bool:
    return state.asked_at is not None and now() - state.asked_at < _RECENT


def hold_on_new(state: PlatformState) -> Hold | None:
    """What would hold a submission that was made now."""
    return _hold(state, state.intake_paused or state.dag_paused)


def hold_on(state: PlatformState, submission: Submission, *, has_begun: bool) -> Hold | None:
    """`has_begun`: its preflight has started, so the variable no longer holds it."""
    if submission.status is Status.PENDING:
        return _hold(state, state.dag_paused) if has_begun else hold_on_new(state)
    return _hold(state, paused=False) if submission.is_being_evaluated else None


def _hold(state: PlatformState, paused: bool) -> Hold | None:
    if not is_recent(state):
        return None
    if paused:
        return Hold.of(HoldCode.INTAKE_PAUSED)
    if not state.answered:
        return Hold.of(HoldCode.AIRFLOW_DOWN)
    return None if state.scheduler_healthy else Hold.of(HoldCode.SCHEDULER_DOWN)


def note_sweep(session: Session, errors: int, budget: Budget) -> None:
    state = get(session)
    state.swept_at, state.sweep_errors = now(), errors
    state.budget, state.budget_unit = budget.total, budget.unit
    state.kept_for_jobs = budget.kept_for_jobs


def count_fault(session: Session, owner: Fault) -> None:
    session.get_one(FaultCount, owner).faults += 1


def faults(session: Session) -> dict[Fault, int]:
    return dict(session.execute(select(FaultCount.owner, FaultCount.faults)).all())
