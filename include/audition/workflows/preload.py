"""An Airflow listener that imports in the scheduler, once, what each task would import again.

Most of our tasks work for milliseconds, after one to three seconds of imports. The LocalExecutor
forks its workers from the scheduler or, by default since Python 3.14, from a fork server, which
inherits none of the scheduler's imports and has to be given their names.
"""

import multiprocessing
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
    "audition.arena.review",
    "audition.gates.stress",
    "audition.sweep",
)
# What a worker runs, and a forked one has from the scheduler.
_AIRFLOW = (
    "airflow.executors.local_executor",
    "airflow.sdk.execution_time.supervisor",
    "airflow.sdk.execution_time.task_runner",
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
    modules = _EVERYWHERE + (_ON_A_CLUSTER if mode == "cluster" else ())
    method = multiprocessing.get_start_method()
    if method == "fork":
        for module in modules:
            import_module(module)
    elif method == "forkserver":
        multiprocessing.set_forkserver_preload([*_configured_modules(), *_AIRFLOW, *modules])


def _configured_modules() -> list[str]:
    """The operator's own list, which ours replaces. Python's default is the main module."""
    option = "mp_forkserver_preload"
    named = conf.get("scheduler", option, fallback="") or conf.get("core", option, fallback="")
    return (named or "__main__").replace(",", " ").split()
