"""An Airflow listener that imports in the scheduler, once, what each task would import again.

The LocalExecutor forks its tasks from the scheduler. Most of ours work for milliseconds, after
one to three seconds of imports.
"""

import sys
from importlib import import_module

from airflow.configuration import conf
from airflow.listeners import hookimpl

from audition.errors import InputError
from audition.settings import load_settings

# None of these may start a thread or open a connection, which a fork would not survive.
_EVERYWHERE = (
    "audition.workflows.operators",
    "audition.workflows.params",
    "audition.workflows.execution",
    "audition.pipeline.sweep",
    "audition.pipeline.deactivation",
    "audition.pipeline.propriety",
)
_ON_A_CLUSTER = (
    "airflow.providers.amazon.aws.hooks.s3",
    "airflow.providers.cncf.kubernetes.operators.pod",
)


@hookimpl
def on_starting(component: object) -> None:
    # `component` does not know yet what kind of job it is.
    if sys.argv[1:2] != ["scheduler"] or "LocalExecutor" not in conf.get("core", "executor"):
        return
    try:
        mode = load_settings().mode
    except InputError:  # tasks say what is wrong with the settings
        return
    for module in _EVERYWHERE + (_ON_A_CLUSTER if mode == "cluster" else ()):
        import_module(module)
