"""Quicker tasks under the LocalExecutor."""

from airflow.plugins_manager import AirflowPlugin

from audition.workflows import preload


class PreloadPlugin(AirflowPlugin):
    name = "audition_preload"
    listeners = [preload]  # noqa: RUF012 - as Airflow declares it
