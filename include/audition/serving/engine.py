"""The seam between the predictor and whatever generates its text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from audition.prompts.thoughts import Start
from audition.schemas.spec import GenerationParams

OnText = Callable[[str], None]


@dataclass(frozen=True)
class Sample:
    text: str  # without the stopping word, and without think blocks
    tokens: int  # generated, with the one that stopped it


class Engine(Protocol):
    name: str
    concurrency: int  # the requests that may be inside `generate` at once, from threads

    def generate(
        self,
        prompt: Sequence[int],
        params: GenerationParams,
        seed: int | None,
        on_text: OnText | None = None,
        start: Start = Start.REPLY,
    ) -> list[Sample]:
        """`params.best_of` continuations of the prompt.

        `on_text` is for `best_of` 1. It gets the sample's text in pieces as they are made, in the
        caller's thread. What it raises ends the request, and leaves the engine usable.
        """
