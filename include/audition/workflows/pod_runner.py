"""Running a job with the KubernetesPodOperator."""

from collections.abc import Callable, Mapping
from typing import Any

from airflow.sdk import Context

from audition.deploy.kube import Kube, Object, api_message, await_gone
from audition.deploy.pods import COMPONENT, owned_by, pod_error
from audition.errors import AuditionError, PlatformError, describe, redact
from audition.jobs.pod import JOB, STAGE, SUBMISSION, job_labels, job_pod
from audition.jobs.runner import JobId, Launch
from audition.schemas.names import dns_label
from audition.settings import Settings


class PodRunner:
    """The operator runs inside the stage's task, so that both modes have one graph.

    It also keeps its import, which takes seconds, out of every other task.
    """

    def __init__(
        self, settings: Settings, kube: Kube, context: Callable[[], Context], installation: str
    ) -> None:
        self._settings = settings
        self._kube = kube
        self._context = context
        self._ours = owned_by(installation) | {COMPONENT: "job"}
        self._running: dict[str, str] | None = None

    def run(self, launch: Launch, on_line: Callable[[str], None]) -> None:
        # An earlier try's pod writes where nobody reads any more, so it is not reattached.
        self._remove({SUBMISSION: launch.submission_id, STAGE: launch.stage})
        stage = launch.stage.replace("_", "-")
        name = f"{dns_label(launch.submission_id)}-{stage}-{launch.job.token[:6]}"
        labels = self._running = self._ours | job_labels(launch)
        try:
            if launch.secrets:
                self._kube.create_secret(name, labels, launch.secrets)
            operator = self._operator(job_pod(self._settings, launch, name, labels), on_line)
            try:
                operator.execute(self._context())
            except Exception as error:
                raise self._explain(name, labels, error, created=operator.pod is not None) from None
        finally:
            self._running = None
            self._remove(labels)

    def stop(self) -> None:
        if running := self._running:
            self._kube.delete_pods(running)

    def clean(self, submission_id: str) -> None:
        self._remove({SUBMISSION: submission_id})

    def inventory(self) -> set[JobId]:
        # Listing Secrets would take the right to read them all. One that never got its pod is
        # found by its job's message, which is written first.
        found = (pod["metadata"]["labels"] for pod in self._kube.pods(self._ours))
        return {JobId(labels[SUBMISSION], labels[JOB]) for labels in found}

    def discard(self, job: JobId) -> None:
        self._remove({SUBMISSION: job.submission_id, JOB: job.token})

    def _operator(self, pod: Object, on_line: Callable[[str], None]) -> Any:
        from airflow.providers.cncf.kubernetes.callbacks import KubernetesPodOperatorCallback
        from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator

        forwarded = set()

        class Forward(KubernetesPodOperatorCallback):
            @staticmethod
            def progress_callback(*, line: str, timestamp: object, **_: Any) -> None:
                # The operator reads the last second again whenever its stream is interrupted.
                if (timestamp, line) not in forwarded:
                    forwarded.add((timestamp, line))
                    on_line(line.rstrip())

        return KubernetesPodOperator(
            task_id="job",
            kubernetes_conn_id=self._settings.cluster.kubernetes_conn_id,
            pod_template_dict=pod,
            random_name_suffix=False,
            deferrable=False,
            durable=False,
            # Kept until its status has been read for the cause. `run` then deletes it.
            on_finish_action="keep_pod",
            schedule_timeout_seconds=round(self._settings.cluster.schedule_seconds),
            startup_timeout_seconds=round(self._settings.deadlines.ready_seconds),
            startup_check_interval_seconds=1,
            termination_message_policy="FallbackToLogsOnError",
            log_pod_spec_on_failure=False,
            log_formatter=lambda _, line: redact(line),
            callbacks=Forward,
        )

    def _explain(
        self, name: str, labels: Mapping[str, str], error: Exception, created: bool
    ) -> AuditionError:
        pods = self._kube.pods(labels)
        if pods and "deletionTimestamp" not in pods[0]["metadata"]:
            return pod_error(self._kube, pods[0], schedule_seconds=0) or PlatformError(
                f"The pod {name} failed. {describe(error)}"
            )
        if created:
            return PlatformError(f"The pod {name} was deleted before it finished.")
        refusal = api_message(getattr(error, "body", None)) or describe(error)
        return PlatformError(f"The pod {name} could not be created: {refusal}")

    def _remove(self, labels: Mapping[str, str]) -> None:
        ours = {**self._ours, **labels}
        self._kube.delete_secrets(ours)
        self._kube.delete_pods(ours)
        await_gone("A job's pod", lambda: self._kube.pods(ours))
