"""Queueing for the room that a submission's service takes, and saying what it waits for."""

import math

from sqlalchemy.orm import Session

from audition.errors import InputError
from audition.registry import capacity, pool_capacity
from audition.registry.capacity import QueuePlace
from audition.registry.tables import Reservation, Submission
from audition.services.hosting import Hosting, holder
from audition.services.sizing import Sizing


def require_fit(sizing: Sizing, wanted: Reservation) -> int:
    """Refuse now what would wait in the queue for ever. Returns how many GPUs it is split over."""
    share, budget = capacity.total([wanted]), sizing.budget
    if budget.gpus and not budget.gpus.gpus_needed(wanted):
        sizes = ", ".join(f"{size:.3g}" for size in budget.gpus.memory_gb.values())
        vllm = "" if budget.gpus.can_split else " install vLLM, which keeps weights quantized,"
        raise InputError(
            f"Serving this model takes {share:.3g} {budget.unit}. The GPUs here have {sizes}, "
            f"less {budget.kept_for_jobs:g} for jobs. Submit a smaller model, or have the "
            f"operator{vllm} lower gpu.kv_cache_gb or turn gpu.enabled off."
        )
    if share > budget.for_services:
        raise InputError(
            f"Serving this model takes {share:.3g} {budget.unit}, and this installation has "
            f"{budget.for_services:.3g} for services. Submit a smaller model, or have "
            f"{sizing.setting} raised to {_rounded_up(share + budget.kept_for_jobs):g}."
        )
    return (budget.gpus and budget.gpus.gpus_needed(wanted)) or 1


def request(hosting: Hosting, session: Session, submission: Submission) -> QueuePlace:
    wanted = hosting.reservation_for(submission)
    return capacity.request(session, hosting.sizing.budget, wanted, _reach(hosting, session))


def waiting_for(hosting: Hosting, session: Session, submission: Submission) -> str | None:
    """Why it cannot have its room now, and what would let it in. It only reads."""
    budget, reach = hosting.sizing.budget, _reach(hosting, session)
    place = capacity.place(session, budget, holder(submission.id), reach)
    if not place.position or (place.crowded_out and pool_capacity.next_to_give_way(session)):
        return None
    mine = hosting.reservation_for(submission)
    granted = [row for row in capacity.of_services(session) if row.granted]
    taken, with_mine = capacity.total(granted), capacity.total([*granted, mine])
    reason = f"room to serve (place {place.position} in the queue)"
    if place.position > 1:
        return f"{reason}. Those who came earlier go first"
    if not place.crowded_out:
        return f"{reason}. Running jobs take the room, so it goes on when one of them ends"
    if with_mine <= budget.for_services:
        return (
            f"{reason}. It needs {with_mine - taken:.3g} {budget.unit}, and what is free lies on "
            "different GPUs. It goes on when enough services have been retired or deactivated"
        )
    # Nobody is named: a submission that is not admitted is its owner's secret.
    reason += (
        f". It needs {with_mine - taken:.3g} {budget.unit}, and other services leave "
        f"{max(0, budget.for_services - taken):.3g}. It goes on when the last submission on a "
        f"service is retired or deactivated, or when an operator raises "
        f"{hosting.sizing.setting} to {_rounded_up(with_mine + budget.kept_for_jobs):g}"
    )
    if budget.gpus:
        reason += " or turns gpu.enabled off"
    if capacity.total([mine]) > reach:
        reason += (
            ". It does not fit beside the baseline and the minimum pool, so smaller models go first"
        )
    return reason


def _rounded_up(amount: float) -> float:
    return math.ceil(round(amount * 10, 6)) / 10


def _reach(hosting: Hosting, session: Session) -> float:
    return pool_capacity.reach(session, hosting.sizing.budget, hosting.settings.retirement.min_pool)
