"""The seam between the predictor and whatever generates its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from audition.schemas.spec import GenerationParams


@dataclass(frozen=True)
class Sample:
    text: str  # without the stopping word
    tokens: int  # generated, with the one that stopped it


class Engine(Protocol):
    name: str
    concurrency: int  # the requests that it gains from working on at once

    def generate(
        self, prompt: Sequence[int], params: GenerationParams, seed: int | None
    ) -> list[Sample]:
        """`params.best_of` continuations of the prompt."""
