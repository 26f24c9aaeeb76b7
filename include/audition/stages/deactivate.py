"""Begin a teardown: tie the run to its submission, which stops meeting users."""

from audition.stages.shared.registration import required_submission, tie_to_submission
from audition.stages.shared.task import Task


def deactivate(task: Task) -> str:
    teardown = task.platform.lifecycle.teardown
    return tie_to_submission(task, lambda by: teardown(by, required_submission(task)))
