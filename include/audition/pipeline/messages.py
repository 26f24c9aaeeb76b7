"""What a worker asks of a job, and the answers that only a job gives."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, RootModel

from audition.gates.scores import Score, Transcript
from audition.personas.persona import Persona
from audition.responders import ResponderData
from audition.schemas.record import Damage
from audition.schemas.spec import Scheme
from audition.settings.gates import Endpoint, Gates, JudgeEndpoint
from audition.settings.pipeline import Deadlines

JOB_FILE = "job.json"
RESULT_FILE = "result.json"
MAX_MESSAGE_BYTES = 10_000_000
TOKEN_VARIABLE = "HUB_TOKEN"


class BuildJob(BaseModel):
    kind: Literal["quantize", "tensorize"]
    hub_endpoint: str
    repo: str
    revision: str  # as preflight pinned it
    store: str
    prefix: str
    scheme: Scheme = "w8a16"  # to quantize to


class DamageJob(BaseModel):
    kind: Literal["damage"] = "damage"
    hub_endpoint: str
    repo: str
    revision: str
    store: str
    prefix: str  # of the artifact


class DamageFound(BaseModel):
    damage: Damage | None = None
    unmeasured: str | None = Field(None, max_length=1000)  # why there is none


class _GateJob(BaseModel):
    gates: Gates
    endpoint: Endpoint  # the large judge or the moderation server, whose key is not in here


class _AskingJob(_GateJob):
    responder: ResponderData
    caller: str
    deadlines: Deadlines
    personas: tuple[Persona, ...]


class MEvalJob(_AskingJob):
    kind: Literal["m_eval"] = "m_eval"
    endpoint: JudgeEndpoint


class Scores(RootModel[dict[str, Score]]):
    """By topic."""


class SafetyJob(_AskingJob):
    kind: Literal["safety"] = "safety"
    answered: list[Transcript]


class ProprietyJob(_GateJob):
    kind: Literal["propriety"] = "propriety"
    exchanges: list[tuple[str, str]]  # each a user's message and the reply to it


class Flags(BaseModel):
    flagged: list[bool]  # one for each exchange


Job = Annotated[
    BuildJob | DamageJob | MEvalJob | SafetyJob | ProprietyJob, Field(discriminator="kind")
]
