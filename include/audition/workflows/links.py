"""Links from Airflow's UI: to the console, and from a submission's run to its evaluation's."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.sdk import BaseOperatorLink, conf

from audition.errors import InputError
from audition.schemas.flow import Flow
from audition.settings import Settings, load_settings

if TYPE_CHECKING:  # the plugin loads this in every component of Airflow
    from audition.stages.shared.task import Task


class TaskLink(BaseOperatorLink):
    """The task itself works it out, since only it is sure to reach the registry."""

    @abstractmethod
    def url(self, task: "Task") -> str | None: ...

    def get_link(self, operator: Any, *, ti_key: object) -> str:
        """Airflow hides a blank one."""
        return (operator.task and self.url(operator.task)) or ""


class SubmissionLink(TaskLink):
    name = "Submission in the console"

    def url(self, task: "Task") -> str | None:
        console, run = _console_url(task.platform.settings), task.find_run()
        return f"{console}/submissions/{run.submission_id}" if console and run else None


class EvaluationLink(TaskLink):
    name = "The evaluation's run"

    def url(self, task: "Task") -> str | None:
        from audition.registry import runs

        if (run := task.find_run()) is None:
            return None
        with task.platform.registry.read() as session:
            evaluation = runs.first_dispatched(session, Flow.EVALUATION, run)
        if evaluation is None:
            return None
        airflow = (conf.get("api", "base_url", fallback="") or "").rstrip("/")
        return f"{airflow}/dags/{Flow.EVALUATION.dag_id}/runs/{quote(evaluation.run_id, safe='')}"


def sidebar_links() -> list[dict[str, str]]:
    try:
        console = _console_url(load_settings())
    except InputError:  # tasks say what is wrong with the settings
        return []
    # With a `url_route` it would be framed, which the console refuses. Outside a menu, Airflow 3.3
    # draws an external link as a button that does nothing.
    link = {"name": "Audition console", "destination": "nav", "category": "browse"}
    return [link | {"href": console}] if console else []


def _console_url(settings: Settings) -> str | None:
    return f"{settings.gateway.url.rstrip('/')}/console" if settings.gateway.url else None
