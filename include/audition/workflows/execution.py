"""What a task does when it runs. Kept from the operators, so that parsing a DAG stays light."""

from collections.abc import Mapping
from typing import Any

from audition.errors import Superseded
from audition.pipeline.intake import open_run
from audition.pipeline.platform import Platform
from audition.pipeline.stage import Run
from audition.pipeline.stages import STAGES
from audition.pipeline.verdict import conclude
from audition.registry import runs
from audition.registry.tables import DagRun
from audition.schemas.flow import Flow
from audition.schemas.record import Record
from audition.workflows.connections import current_platform, hub_token


def register(dag_id: str, run_id: str, conf: Mapping[str, Any]) -> str:
    return open_run(current_platform(), Flow.of(dag_id), run_id, conf, hub_token).submission_id


def stage_run(dag_id: str, run_id: str, stage: str) -> Run:
    platform = current_platform()
    return Run(platform, _binding(platform, dag_id, run_id), STAGES[stage])


def verdict(dag_id: str, run_id: str) -> Record:
    platform = current_platform()
    return conclude(platform, _binding(platform, dag_id, run_id))


def _binding(platform: Platform, dag_id: str, run_id: str) -> DagRun:
    with platform.registry.read() as session:
        binding = runs.find(session, Flow.of(dag_id), run_id)
    if binding is None:
        raise Superseded("this run was never registered: see the log of its first task")
    return binding
