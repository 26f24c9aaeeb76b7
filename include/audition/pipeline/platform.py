"""The parts that stages work with, and their embedded set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from audition.artifacts.folder import FolderStore
from audition.artifacts.store import Store
from audition.deploy.deployer import Deployer, float_memory_gb
from audition.deploy.local import LocalDeployer
from audition.errors import PlatformError
from audition.pipeline.runner import Runner, SubprocessRunner
from audition.registry import installation, open_registry
from audition.registry.capacity import Budget
from audition.registry.database import Database
from audition.registry.tables import ArtifactKind
from audition.schemas.flow import Flow
from audition.schemas.record import ModelFacts
from audition.settings import Settings

MEMORY = "GB of memory"
_AIRFLOW_AND_SYSTEM_GB = 2


@dataclass(frozen=True)
class Sizing:
    """The budget, and how much of it things take."""

    budget: Budget
    job: Callable[[str], float]  # by its stage
    service: Callable[[ModelFacts, ModelFacts | None], float]  # by its model and reward model


def memory_sizing(total_gb: float, job_gb: float) -> Sizing:
    budget = Budget(max(total_gb, job_gb), job_gb, MEMORY)
    return Sizing(budget, lambda _: job_gb, float_memory_gb)


def _no_airflow(flow: Flow, run_id: str, submission_id: str) -> bool:
    raise PlatformError(f"Only a task can start a run of {flow.dag_id}.")


@dataclass(frozen=True)
class Platform:
    settings: Settings
    registry: Database
    stores: Mapping[ArtifactKind, Store]
    runner: Runner
    deployer: Deployer
    sizing: Sizing
    # What only Airflow knows, or can do.
    is_live: Callable[[Flow, str], bool] = lambda flow, run_id: False
    intake_paused: Callable[[], bool] = lambda: False
    # Given a run id and a submission's id. False where there is such a run already.
    start_run: Callable[[Flow, str, str], bool] = _no_airflow


def local_deployers(home: Path) -> list[LocalDeployer]:
    """Of all the home's services, also those that an earlier registry started."""
    return [LocalDeployer(folder) for folder in (home / "services").glob("*/")]


def embedded_platform(settings: Settings) -> Platform:
    capacity = settings.capacity
    machine = psutil.virtual_memory().total / 1e9 - _AIRFLOW_AND_SYSTEM_GB
    home, registry = settings.home, open_registry(settings)
    own = installation.id_of(registry)
    return Platform(
        settings=settings,
        registry=registry,
        stores={kind: FolderStore(home / "artifacts" / own / f"{kind}s") for kind in ArtifactKind},
        runner=SubprocessRunner(home / "scratch" / own),
        deployer=LocalDeployer(home / "services" / own),
        sizing=memory_sizing(capacity.memory_gb or machine, capacity.job_memory_gb),
    )
