"""A link from Airflow's UI to Audition's console."""

from airflow.plugins_manager import AirflowPlugin

from audition.workflows.links import sidebar_links


class ConsolePlugin(AirflowPlugin):
    name = "audition"
    external_views = sidebar_links()
