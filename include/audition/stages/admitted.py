"""Succeed if the model was admitted, and skip otherwise. `verdict` decides."""

from audition.registry.runs import ADMITTED
from audition.stages.shared.outcome import succeed_only_if
from audition.stages.shared.task import Task


def admitted(task: Task) -> None:
    succeed_only_if(task, ADMITTED)
