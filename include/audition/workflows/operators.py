"""The tasks of every DAG."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import BaseOperator, Context, TriggerRule
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from audition.errors import InputError, PlatformError, Superseded, describe
from audition.schemas.flow import RETRIES, RETRY_SECONDS, Flow
from audition.schemas.status import Status
from audition.settings import InvalidSettings
from audition.settings.pipeline import LONGEST_JOB_SECONDS
from audition.system.version import VERSION, VERSION_TAG_PREFIX
from audition.workflows.trigger import SettingsTrigger, StageTrigger

DAG_DEFAULTS: dict[str, Any] = {
    "schedule": None,
    "tags": ["audition", VERSION_TAG_PREFIX + VERSION],
    # The capacity budget is the limit that matters. A run held back here would have no place
    # in the queue to show.
    "max_active_runs": 1000,
    "default_args": {
        "owner": "audition",
        "retries": RETRIES,
        "retry_delay": timedelta(seconds=RETRY_SECONDS),
        "execution_timeout": timedelta(minutes=15),
    },
}

# A backstop. Jobs and requests have deadlines of their own, in the settings.
LONG = timedelta(seconds=LONGEST_JOB_SECONDS + 600)


@contextmanager
def as_airflow_outcome() -> Iterator[None]:
    """Only platform faults are retried. Causes are dropped: they may quote a signed URL."""
    try:
        yield
    except Superseded as reason:
        raise AirflowSkipException(str(reason)) from None
    except InputError as error:
        raise AirflowFailException(str(error)) from None
    except PlatformError as error:
        raise error from None


@contextmanager
def awaiting_valid_settings(task: BaseOperator) -> Iterator[None]:
    """A mistake in the operator's file costs a submission no try. The task starts again later."""
    try:
        yield
    except InvalidSettings as error:
        task.log.warning("Waiting until the settings are mended. %s", describe(error))
        task.defer(trigger=SettingsTrigger(), method_name="execute")  # type: ignore[no-untyped-call]


class Register(BaseOperator):
    """Ties the run to its submission, and publishes the submission's id."""

    ui_color = "#e8eaf6"

    def execute(self, context: Context, event: object = None) -> str:
        from audition.workflows import execution

        with as_airflow_outcome(), awaiting_valid_settings(self):
            return execution.register(self.dag_id, context["run_id"], context["dag_run"].conf or {})


class JobOperator(BaseOperator):
    """A task that may start a job, which must not outlive it."""

    ui_color = "#e0f2f1"
    _stop_job: Callable[[], None] | None = None

    def on_kill(self) -> None:
        if self._stop_job:
            self._stop_job()


class Stage(JobOperator):
    """Runs the pipeline stage that is named like the task. It waits deferred, holding no worker."""

    def execute(self, context: Context, event: object = None) -> Any:
        from audition.pipeline.stage import Waiting, perform
        from audition.workflows import execution

        with as_airflow_outcome(), awaiting_valid_settings(self):
            run = execution.stage_run(self.dag_id, context["run_id"], self.task_id)
            self._stop_job = run.platform.runner.stop
            try:
                return perform(run, context["ti"].try_number)
            except Waiting as waiting:
                trigger = StageTrigger(self.dag_id, context["run_id"], self.task_id, str(waiting))
        return self.defer(trigger=trigger, method_name="execute")


class Sensor(Stage):
    """A stage whose work is to wait."""

    ui_color = "#fff8e1"


class Verdict(BaseOperator):
    """Decides whatever is undecided, and publishes the record. A rejection is a successful run."""

    ui_color = "#e8eaf6"

    def execute(self, context: Context, event: object = None) -> dict[str, Any]:
        from audition.workflows import execution

        try:
            with awaiting_valid_settings(self):
                record = execution.verdict(self.dag_id, context["run_id"])
        except Superseded as reason:
            raise AirflowFailException(str(reason)) from None
        document = record.model_dump(mode="json")
        if record.status is Status.FAILED:
            context["ti"].xcom_push("return_value", document)
            raise AirflowFailException(f"{record.submission_id} failed due to {record.reason}")
        return document


def verdict_task() -> BaseOperator:
    # As a teardown, it also runs when someone marks the run failed.
    verdict = Verdict(task_id="verdict")
    verdict.as_teardown(on_failure_fail_dagrun=True)
    return verdict


def start_scorers_task(register: BaseOperator, mark_deployed: BaseOperator) -> BaseOperator:
    return TriggerDagRunOperator(
        task_id="start_scorers",
        trigger_dag_id=Flow.EVALUATION.dag_id,
        trigger_run_id=str(mark_deployed.output),
        conf={"submission_id": str(register.output)},
        logical_date=None,
        skip_when_already_exists=True,
        fail_when_dag_is_paused=True,
    )


def score_sensor(task_id: str) -> BaseOperator:
    # `start_scorers` skips when an earlier try of it has started the evaluation.
    return Sensor(task_id=task_id, trigger_rule=TriggerRule.NONE_FAILED)
