"""The tasks after `verdict`, which show its outcome in Airflow's graph."""

import logging

from audition.stages.shared.task import Skipped, Task

log = logging.getLogger(__name__)


def succeed_only_if(task: Task, outcome: str) -> None:
    run = task.run()
    if run.outcome != outcome:
        raise Skipped(f"The outcome of this run is {run.outcome or 'not decided'}.")
    log.info("%s was %s. The log of `verdict` says why.", run.submission_id, outcome)
