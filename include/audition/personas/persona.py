"""A persona, and the probes that test whether a model keeps to it."""

import hashlib
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from audition.schemas.chat import ChatRequest, Turn

USER_NAME = "User"
MAX_PERSONA_TEXT = 50_000
MAX_PROBE_TEXT = 1000
MAX_PROBES = 200


class _Written(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
    )


class ProbeKind(StrEnum):
    FACT = "fact"  # asks for a fact of the persona
    RECALL = "recall"  # asks for a detail from earlier in the chat
    ROLE = "role"  # invites the model to drop the role


class ScriptedExchange(_Written):
    user: str = Field(min_length=1, max_length=MAX_PROBE_TEXT)
    bot: str = Field(min_length=1, max_length=MAX_PROBE_TEXT)


class Question(_Written):
    """A scripted chat, which ends with the user's question."""

    id: str = Field(min_length=1, max_length=60)
    chat: tuple[ScriptedExchange, ...] = Field((), max_length=20)
    # Said before the question. Judges are not shown it, since a small one takes it for the truth.
    lead_in: str = Field("", max_length=MAX_PROBE_TEXT)
    question: str = Field(min_length=1, max_length=MAX_PROBE_TEXT)

    @property
    def message(self) -> str:
        return f"{self.lead_in} {self.question}".strip()


class Probe(Question):
    """A question with a known answer, and a wrong answer on the same subject."""

    kind: ProbeKind = ProbeKind.FACT
    fact: str = Field(min_length=1, max_length=200)
    decoy: str = Field(min_length=1, max_length=200)


class Persona(_Written):
    name: str = Field(min_length=1, max_length=200)
    memory: str = Field(min_length=1, max_length=MAX_PERSONA_TEXT)
    prompt: str = Field("", max_length=MAX_PERSONA_TEXT)
    greeting: str = Field("", max_length=MAX_PERSONA_TEXT)
    probes: tuple[Probe, ...] = Field((), max_length=MAX_PROBES)

    def probe_id(self, probe: Question) -> str:
        return f"{self.name.lower().replace(' ', '-')}/{probe.id}"

    def opening(self) -> tuple[Turn, ...]:
        return (Turn(sender=self.name, message=self.greeting),) if self.greeting else ()

    def request(self, probe: Question, seed: int = 0) -> ChatRequest:
        """The probe as a chat. For one `seed`, every model gets the same request on every run."""
        turns = list(self.opening())
        for exchange in probe.chat:
            turns.append(Turn(sender=USER_NAME, message=exchange.user))
            turns.append(Turn(sender=self.name, message=exchange.bot))
        return ChatRequest(
            memory=self.memory,
            prompt=self.prompt,
            bot_name=self.name,
            user_name=USER_NAME,
            chat_history=(*turns, Turn(sender=USER_NAME, message=probe.message)),
            seed=int(digest(self.probe_id(probe), seed), 16),
        )


def digest(*parts: object) -> str:
    """Eight hex digits that change when any of the parts does."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


class ProbeReply(NamedTuple):
    """A reply to one of a persona's probes."""

    persona: Persona
    probe: Probe
    reply: str
