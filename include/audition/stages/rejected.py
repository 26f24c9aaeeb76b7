"""Succeed if the model was rejected, and skip otherwise. `verdict` decides."""

from audition.schemas.status import Status
from audition.stages.shared.outcome import succeed_only_if
from audition.stages.shared.task import Task


def rejected(task: Task) -> None:
    succeed_only_if(task, Status.REJECTED)
