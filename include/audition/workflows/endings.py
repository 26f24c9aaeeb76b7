"""How the two DAGs that give a verdict end."""

from airflow.sdk import BaseOperator


def always_runs(task: BaseOperator, *, decides_the_run: bool = False) -> BaseOperator:
    """As a teardown, a task runs however those before it ended, also when the run is marked failed.

    A teardown's own state counts towards its run's only if it `decides_the_run`.
    """
    task.as_teardown(on_failure_fail_dagrun=decides_the_run)
    return task
