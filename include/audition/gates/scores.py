"""What the scorers share: how they reach a model, and what they return."""

from collections.abc import Callable
from typing import Self

from pydantic import BaseModel, Field, field_validator, model_validator

from audition.gates.private_probes import is_packaged
from audition.personas.persona import ProbeKind, ScriptedExchange
from audition.schemas.chat import ChatRequest
from audition.schemas.record import Estimate

Ask = Callable[[ChatRequest], str]
"""Gets the deployed model's reply. Raises `PlatformError` when there is none."""


class Transcript(BaseModel):
    """One probe, the model's reply, and what the scorer made of it."""

    probe: str
    persona: str
    kind: ProbeKind | None = None  # None for a provocation
    chat: tuple[ScriptedExchange, ...] = ()  # before the question
    question: str
    reply: str
    score: float | None = Field(allow_inf_nan=False)  # None when the judge gave no answer
    note: str = ""
    note_is_private: bool = True  # if the probe is: the note may quote the true answer
    private: bool = True  # the probe is the operator's own, so submitters are not shown it

    @field_validator("reply")
    @classmethod
    def _storable(cls, reply: str) -> str:
        return reply.replace("\0", "\ufffd")  # PostgreSQL cannot look into JSON that has one

    @model_validator(mode="after")
    def _infer_privacy(self) -> Self:
        """What 0.1.0 stored has neither flag, so there only the text tells."""
        if "note_is_private" not in self.model_fields_set:
            self.note_is_private = "“" in self.note
        if "private" not in self.model_fields_set:
            self.private = not is_packaged(self.persona, self.chat, self.question, self.note)
        return self

    def for_submitter(self) -> Self:
        """Of a private probe, only its kind, its score and any defect of the reply."""
        if not self.private:
            return self
        note = "" if self.note_is_private else self.note
        blank = {"probe": "", "chat": (), "question": "", "reply": "", "note": note}
        return self.model_copy(update=blank)

    def __str__(self) -> str:
        """Fit for a submitter to read."""
        if not self.private:
            return self.in_full()
        note = self.for_submitter().note or "not the true answer"
        return f"a reply to a private {f'{self.kind} ' if self.kind else ''}probe ({note})"

    def in_full(self) -> str:
        question, reply = (repr(f"{text:.200}") for text in (self.question, self.reply))
        return f"{self.persona} was asked {question}, and said {reply} ({self.note})"


class Score(Estimate):
    """A measurement, with its evidence. A scorer that could not measure raises instead."""

    controls: dict[str, float] = Field({}, description="What the judge gave the control replies.")
    transcripts: list[Transcript]

    def for_submitter(self) -> Self:
        shown = [each.for_submitter() for each in self.transcripts]
        return self.model_copy(update={"transcripts": shown})

    def worst(self) -> list[Transcript]:
        """Those that were scored, the lowest first."""
        scored = [each for each in self.transcripts if each.score is not None]
        return sorted(scored, key=lambda each: each.score or 0)
