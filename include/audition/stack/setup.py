"""Fitting Audition into an Airflow that someone else runs."""

from collections.abc import Callable

from audition.errors import PlatformError
from audition.lifecycle.airflow_api import AirflowApi
from audition.registry import database_for
from audition.schemas.flow import DAG_IDS
from audition.settings import Settings
from audition.stack.embedded import EmbeddedStack
from audition.stack.project import apply_airflow_settings


def airflow_for(settings: Settings, say: Callable[[str], None]) -> AirflowApi:
    """The cluster's Airflow, or the embedded one, which is started if it is not running."""
    if settings.mode == "embedded":
        return EmbeddedStack(settings).up(say)
    return known_airflow(settings)


def known_airflow(settings: Settings) -> AirflowApi:
    """Where Airflow is, or was last. Nothing is started."""
    if settings.mode == "embedded":
        return EmbeddedStack(settings).airflow()
    return AirflowApi.of(settings.airflow)


def set_up(settings: Settings, say: Callable[[str], None]) -> None:
    """Safe to repeat, and overwrites nothing."""
    registry = database_for(settings)
    before = registry.version()
    registry.migrate()
    registry.check()  # with nothing to migrate, nothing has been written yet
    say("The registry is up to date" if registry.version() == before else "Migrated the registry")
    api = airflow_for(settings, say)
    for created in apply_airflow_settings(api):
        say(f"Created the {created}")
    for dag_id in DAG_IDS:
        dag = api.get("dags", dag_id)
        if dag is None:
            raise PlatformError(
                f"Airflow does not have the DAG {dag_id} yet. Put Audition's dags/ in its "
                "DAG folder, wait for them to be parsed, and run this again."
            )
        if dag["is_paused"]:
            api.unpause(dag_id)
            say(f"Unpaused {dag_id}")
