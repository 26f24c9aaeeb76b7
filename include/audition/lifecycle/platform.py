"""The parts that stages work with, and their embedded set."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import psutil

from audition.artifacts.folder import FolderStore
from audition.artifacts.needed import Stores
from audition.deploy.deployer import Deployer
from audition.deploy.hardware import choose_hardware
from audition.deploy.local import LocalDeployer
from audition.deploy.local_gpu import LocalGpus
from audition.jobs.runner import Runner, SubprocessRunner
from audition.lifecycle.actions import Lifecycle
from audition.lifecycle.airflow_api import AirflowApi
from audition.lifecycle.dispatch import Dispatcher
from audition.lifecycle.trainings import Trainings
from audition.registry import installation, open_registry
from audition.registry.database import Database
from audition.registry.tables import ArtifactKind
from audition.services.claims import Services
from audition.services.hosting import Hosting
from audition.services.sizing import Sizing, gpu_memory_sizing, memory_sizing
from audition.settings import Settings

_AIRFLOW_AND_SYSTEM_GB = 2


@dataclass(frozen=True)
class Platform:
    settings: Settings
    registry: Database
    stores: Stores
    runner: Runner
    deployer: Deployer  # for `services` alone
    sizing: Sizing
    airflow: Callable[[], AirflowApi]
    intake_paused: Callable[[], bool] = lambda: False  # a task reads Airflow's variable itself

    @cached_property
    def services(self) -> Services:
        hosting = Hosting(self.settings, self.registry, self.stores, self.deployer, self.sizing)
        return Services(hosting)

    @cached_property
    def lifecycle(self) -> Lifecycle:
        return Lifecycle(self.settings, self.registry)

    @cached_property
    def dispatcher(self) -> Dispatcher:
        return Dispatcher(self.registry, self.airflow)

    @cached_property
    def trainings(self) -> Trainings:
        return Trainings(self.settings, self.registry, self.airflow)


def embedded_stores(settings: Settings, installation_id: str) -> Stores:
    root = settings.home / "artifacts" / installation_id
    return {kind: FolderStore(root / f"{kind}s") for kind in ArtifactKind}


def embedded_sizing(settings: Settings, gpus: LocalGpus) -> Sizing:
    if gpus.hardware.gpus:
        return gpu_memory_sizing(settings, gpus)
    machine = psutil.virtual_memory().total / 1e9 - _AIRFLOW_AND_SYSTEM_GB
    return memory_sizing(settings, settings.capacity.memory_gb or machine)


def embedded_platform(settings: Settings) -> Platform:
    home, registry = settings.home, open_registry(settings)
    own = installation.id_of(registry)
    hardware = choose_hardware(settings.gpu)
    gpus = LocalGpus(hardware, settings.gpu)
    judges_gpu = hardware.gpus[0].uuid if hardware.device == "cuda" else None
    return Platform(
        settings=settings,
        registry=registry,
        stores=embedded_stores(settings, own),
        runner=SubprocessRunner(home / "scratch" / own, judges_gpu),
        deployer=LocalDeployer(home / "services" / own, gpus),
        sizing=embedded_sizing(settings, gpus),
        airflow=cache(partial(AirflowApi.of, settings.airflow)),
    )
