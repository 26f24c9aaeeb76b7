"""The seam between a local process and a KServe InferenceService."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from audition.errors import AuditionError
from audition.schemas.record import ModelFacts
from audition.serving.config import PredictorConfig

ServiceDefinition = dict[str, Any]


@dataclass(frozen=True)
class ServiceSpec:
    attempt: int
    predictor: PredictorConfig  # its model and reward are URIs in the stores
    model: ModelFacts
    reward: ModelFacts | None


class Phase(StrEnum):
    MISSING = "missing"
    STARTING = "starting"
    READY = "ready"
    FAILED = "failed"


@dataclass(frozen=True)
class ServiceState:
    phase: Phase
    attempt: int = 0
    url: str | None = None  # of the model, when ready
    error: AuditionError | None = None  # when failed
    detail: str = ""  # what it is waiting for, when starting


class Deployer(Protocol):
    def template(self, service: ServiceSpec) -> ServiceDefinition: ...

    def create(self, definition: ServiceDefinition) -> None:
        """Start the service, in place of an older attempt's. Does nothing if it exists."""

    def watch(self, name: str) -> ServiceState: ...

    def inventory(self) -> dict[str, int]:
        """The attempt of each of this installation's services, in whatever phase, by its name."""

    def delete(self, name: str, attempt: int) -> bool:
        """Delete the service and wait until it is gone. A later attempt's is left alone."""


def float_memory_gb(*models: ModelFacts | None) -> float:
    """What a predictor needs to hold these models in float32, as transformers does on a CPU."""
    return round(0.8 + sum(model.parameters for model in models if model) * 6 / 1e9, 1)
