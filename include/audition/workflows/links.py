"""The plugin's links to the console. Every task loads this, so it imports little."""

from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from airflow.sdk import BaseOperator, BaseOperatorLink

from audition.errors import InputError
from audition.schemas.flow import Flow
from audition.settings import load_settings

if TYPE_CHECKING:
    from airflow.sdk.types import TaskInstanceKey


class SubmissionLink(BaseOperatorLink):
    """Registered for all operators. Airflow's API server then works it out on demand, so it is
    there while a task runs, and costs the task nothing. An operator's own link is an XCom."""

    name = "Submission in the console"

    def __init__(self, console: str) -> None:
        self._console = console

    def get_link(self, operator: BaseOperator, *, ti_key: "TaskInstanceKey") -> str:
        """Blank, which Airflow hides, for other DAGs and for sweeps."""
        flow = next((flow for flow in Flow if flow.dag_id == ti_key.dag_id), None)
        if flow is None or ti_key.run_id.startswith("scheduled__"):
            return ""
        return f"{self._console}/run?{urlencode({'flow': flow, 'run_id': ti_key.run_id})}"


@cache
def console_url() -> str | None:
    try:
        gateway = load_settings().gateway.url
    except InputError:  # tasks say what is wrong with the settings
        return None
    return f"{gateway.rstrip('/')}/console" if gateway else None


def sidebar_links(console: str | None) -> list[dict[str, str]]:
    # With a `url_route` it would be framed, which the console refuses. Outside a menu, Airflow 3.3
    # draws an external link as a button that does nothing.
    link = {"name": "Audition console", "destination": "nav", "category": "browse"}
    return [link | {"href": console}] if console else []


def task_links(console: str | None) -> list[BaseOperatorLink]:
    return [SubmissionLink(console)] if console else []
