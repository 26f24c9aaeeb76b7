"""The capacity budget, and how much of it jobs and services take."""

from collections.abc import Callable
from dataclasses import dataclass

from audition.deploy.deployer import float_memory_gb
from audition.registry.capacity import Budget
from audition.schemas.record import ModelFacts

MEMORY = "GB of memory"


@dataclass(frozen=True)
class Sizing:
    """The budget, and how much of it things take."""

    budget: Budget
    job: Callable[[str], float]  # by its stage
    service: Callable[[ModelFacts, ModelFacts | None], float]  # by its model and reward model


def memory_sizing(total_gb: float, job_gb: float) -> Sizing:
    budget = Budget(max(total_gb, job_gb), job_gb, MEMORY)
    return Sizing(budget, lambda _: job_gb, float_memory_gb)
