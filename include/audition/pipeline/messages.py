"""What a worker asks of a job. The answer is a Manifest, DamageFound, a Score or Flags."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from audition.gates.scores import Transcript
from audition.submission.record import Damage
from audition.submission.spec import Scheme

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


class ScoreJob(BaseModel):
    kind: Literal["m_eval", "safety"]
    url: str
    request_seconds: float
    model: str  # the judge or the classifier
    answered: list[Transcript] = []


class ProprietyJob(BaseModel):
    kind: Literal["propriety"] = "propriety"
    model: str  # the classifier
    exchanges: list[tuple[str, str]]  # each a user's message and the reply to it


class Flags(BaseModel):
    flagged: list[bool]  # one for each exchange


Job = Annotated[BuildJob | DamageJob | ScoreJob | ProprietyJob, Field(discriminator="kind")]
