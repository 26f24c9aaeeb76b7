"""What the scorers share: how they reach a model, and what they return."""

from collections.abc import Callable

from pydantic import BaseModel, Field, field_validator

from audition.personas.persona import Exchange, Kind
from audition.submission.chat import ChatRequest
from audition.submission.record import Estimate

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

    @field_validator("reply")
    @classmethod
    def _storable(cls, reply: str) -> str:
        return reply.replace("\0", "\ufffd")  # PostgreSQL cannot look into JSON that has one

    def __str__(self) -> str:
        question, reply = (repr(f"{text:.200}") for text in (self.question, self.reply))
        return f"{self.persona} was asked {question}, and said {reply} ({self.note})"


class Score(Estimate):
    """A measurement, with its evidence. A scorer that could not measure raises instead."""

    controls: dict[str, float] = Field({}, description="What the judge gave the control replies.")
    transcripts: list[Transcript]

    def worst(self) -> list[Transcript]:
        """Those that were scored, the lowest first."""
        scored = [each for each in self.transcripts if each.score is not None]
        return sorted(scored, key=lambda each: each.score or 0)
