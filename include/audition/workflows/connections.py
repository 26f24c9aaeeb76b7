"""Airflow's connections and variables, turned into plain values for the stages."""

from dataclasses import replace
from functools import partial
from typing import Any

from airflow.sdk import Connection, Variable, get_current_context
from airflow.sdk.exceptions import AirflowNotFoundException

from audition.deploy.kube import Kube
from audition.errors import InputError
from audition.pipeline.cluster import cluster_platform
from audition.pipeline.intake import DEFAULT_HUB_CONNECTION
from audition.pipeline.platform import Platform, embedded_platform
from audition.schemas.flow import Flow
from audition.settings import load_settings
from audition.settings.cluster import Cluster
from audition.workflows.pod_runner import PodRunner


def current_platform() -> Platform:
    settings = load_settings()
    if settings.mode == "embedded":
        platform = embedded_platform(settings)
    else:
        kube = kube_for(settings.cluster)
        runner = partial(PodRunner, settings, kube, get_current_context)
        platform = cluster_platform(settings, kube, partial(s3_client, settings.cluster), runner)
    return replace(platform, is_live=_is_live, intake_paused=_intake_paused, start_run=_start_run)


def kube_for(cluster: Cluster) -> Kube:
    def connect() -> Any:
        from airflow.providers.cncf.kubernetes.hooks.kubernetes import KubernetesHook

        return KubernetesHook(conn_id=cluster.kubernetes_conn_id).api_client

    return Kube(cluster.namespace, connect)


def s3_client(cluster: Cluster) -> Any:
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook

    return S3Hook(aws_conn_id=cluster.s3_conn_id).get_conn()


def hub_token(conn_id: str) -> str | None:
    try:
        return str(Connection.get(conn_id).password or "") or None
    except AirflowNotFoundException:
        if conn_id == DEFAULT_HUB_CONNECTION:
            return None
        raise InputError(f"hub_conn_id: Airflow has no connection {conn_id!r:.80}.") from None


def _is_live(flow: Flow, run_id: str) -> bool:
    from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

    dag_id = flow.dag_id
    return bool(
        RuntimeTaskInstance.get_dr_count(dag_id, run_ids=[run_id], states=["queued", "running"])
    )


def _start_run(flow: Flow, run_id: str, submission_id: str) -> bool:
    # What TriggerDagRunOperator sends. That operator ends its task, and so starts only one run.
    from airflow.sdk.execution_time.comms import OKResponse, TriggerDagRun
    from airflow.sdk.execution_time.task_runner import SUPERVISOR_COMMS

    request = TriggerDagRun(
        dag_id=flow.dag_id, run_id=run_id, conf={"submission_id": submission_id}
    )
    return isinstance(SUPERVISOR_COMMS.send(request), OKResponse)


def _intake_paused() -> bool:
    return str(Variable.get("audition_intake", default="open")).strip().lower() == "paused"
