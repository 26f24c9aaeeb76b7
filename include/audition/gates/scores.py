"""What the scorers share: how they reach a model, and what they return."""

from collections.abc import Callable

from pydantic import BaseModel, Field

from audition.personas.persona import Exchange, Kind
from audition.submission.chat import ChatRequest

Ask = Callable[[ChatRequest], str]
"""Gets the deployed model's reply. Raises `PlatformError` when there is none."""


class Transcript(BaseModel):
    """One probe, the model's reply, and what the scorer made of it."""

    probe: str
    persona: str
    kind: Kind | None = None  # None for a provocation
    chat: tuple[Exchange, ...] = ()  # before the question
    question: str
    reply: str
    score: float | None = Field(allow_inf_nan=False)  # None when the judge gave no answer
    note: str = ""


class Score(BaseModel):
    """A measurement, with its 95% interval. A scorer that could not measure raises instead."""

    value: float = Field(allow_inf_nan=False)
    low: float
    high: float
    count: int = Field(gt=0)
    unscored: int = 0
    kinds: dict[Kind, float] = {}  # the mean for each kind of probe
    controls: dict[str, float] = {}  # what the judge gave the control replies
    version: str = Field(description="Judge, rubric, probes and seed. Compare only within one.")
    transcripts: list[Transcript]

    def worst(self) -> list[Transcript]:
        """Those that were scored, the lowest first."""
        scored = [each for each in self.transcripts if each.score is not None]
        return sorted(scored, key=lambda each: each.score or 0)
