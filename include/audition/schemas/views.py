"""What users are shown beside records. The gateway and its client share these shapes."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Generic, TypeVar

from pydantic import BaseModel, JsonValue

from audition.schemas.chat import ChatRequest, Prediction
from audition.schemas.competition import CompetitionInfo
from audition.schemas.kind import Kind
from audition.schemas.record import Estimate, StressReport
from audition.schemas.standing import Standing, Winner
from audition.schemas.status import EvalStatus, Status
from audition.settings.pipeline import Limits

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_offset: int | None  # None on the last page

    @classmethod
    def of(cls, rest: Sequence[Item], limit: int, offset: int) -> "Page[Item]":
        """`rest` starts at the offset, and is longer than the limit if there is more."""
        return cls(items=list(rest[:limit]), next_offset=offset + limit if rest[limit:] else None)


class PublicPersona(BaseModel):
    """Without its probes, which a model could be trained on."""

    name: str
    memory: str
    prompt: str
    greeting: str


class BlindReply(BaseModel):
    reply_id: str
    text: str
    refused: bool = False  # by a provider's filter


class BlindBattle(BaseModel):
    """All that a voter may see before the vote."""

    battle_id: str
    left: BlindReply
    right: BlindReply
    expires_at: datetime


class Outcome(BaseModel):
    left: str
    right: str
    winner: Winner
    counted: bool  # not if the voter is excluded


class ChatReply(BaseModel):
    reply_id: str
    prediction: Prediction


class Thumb(BaseModel):
    reply_id: str
    battle_id: str | None = None  # if the reply was given in one
    at: datetime
    thumbs_up: bool
    comment: str
    chat: ChatRequest
    reply: str
    member: str | None = None  # of a blend: the one that gave the reply


class Sharing(BaseModel):
    """Whether the console and the CLI share a person's chats with the models' owners."""

    share: bool | None  # None until they have answered


class RepoAccess(BaseModel):
    public: bool  # not if it is private, gated or missing


class Row(Standing):
    submission_id: str
    kind: Kind = Kind.MODEL
    display_name: str
    developer_uid: str
    status: Status
    admitted: bool = True  # not while a redeployed one is being judged
    is_baseline: bool
    anchored: bool  # battles link it to the baseline, without which its rating compares with none
    thumbs_up: int
    thumbs_down: int
    overall_score: float | None = None  # the original platform's figure, which decides nothing
    overall_rank: int | None = None
    # The ranks that the ratings' intervals leave open.
    best_rank: int | None = None
    worst_rank: int | None = None
    # The rating with length and markdown taken out, and its interval.
    style_rating: float | None = None
    style_low: float | None = None
    style_high: float | None = None

    @property
    def rank_range(self) -> str:
        """Empty if there is no rank, or no doubt of it."""
        return "" if self.best_rank == self.worst_rank else f"{self.best_rank}-{self.worst_rank}"


class Rules(BaseModel):
    limits: Limits
    character_minimum: float
    safety_minimum: float
    safety_false_alarms: float = 0  # the share that the minimum allows for
    max_kl: float | None = None  # the most damage from quantizing
    baseline: str | None
    baseline_pinned: bool = False  # or else it is the first admitted
    baseline_rating: float
    baseline_warning: str | None
    submissions_left: int | None = None  # of the caller's quota, if they have one
    competition: CompetitionInfo | None = None  # the one opened last
    entries_left: int | None = None  # today, where that has a daily limit


class RatingAt(BaseModel):
    at: datetime
    rating: float
    low: float
    high: float
    battles: int


class Usage(BaseModel):
    """Over one period. The percentiles are seconds, of the requests that were answered."""

    start: datetime
    requests: int
    errors: int
    prompt_tokens: int
    output_tokens: int  # of every sample, served or not
    p50: float | None
    p90: float | None
    p99: float | None
    refusals: int = 0  # replies that a provider's filter withheld or cut
    # Of the replies of endpoints that have prices, in those prices' currency.
    cost: float | None = None
    cost_per_reply: float | None = None


class Suspicion(BaseModel):
    """A voter's votes on one submission, which lean further than taste would explain."""

    submission_id: str
    favours: bool  # or else opposes
    votes: int
    score: float  # the submission's mean in those votes, with a tie as a half
    expected: float  # the same, by the other voters' ratings


class VoterRow(BaseModel):
    name: str
    votes: int
    excluded: bool
    flag: Suspicion | None = None  # as of the last refit
    backend: str | None = None  # of an end user, whose `name` is then their random id


class Traffic(BaseModel):
    """A submission's newest requests from users. The percentiles are seconds at work."""

    replies: int
    errors: int
    p50: float | None
    p90: float | None
    cost_per_1000: float | None  # replies, where every one of them had a price


class Variant(BaseModel):
    submission_id: str
    display_name: str
    status: Status
    kind: Kind = Kind.MODEL
    admitted: bool = False
    model_eval_status: EvalStatus | None = None
    stay_in_character: Estimate | None
    safety: Estimate | None
    stress: StressReport | None
    traffic: Traffic | None = None

    @property
    def latency(self) -> tuple[float, float, str] | None:
        """The median, the 90th percentile, and what they were measured on."""
        if (used := self.traffic) and used.p50 is not None and used.p90 is not None:
            return used.p50, used.p90, f"{used.replies:,} replies to users"
        if (check := self.stress) and check.seconds:
            source = f"{len(check.seconds)} requests of the stress check"
            return check.percentiles["50"], check.percentiles["90"], source
        return None


class Finding(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    UNDECIDED = "undecided"  # the interval holds 0
    INCOMPARABLE = "incomparable"


class Difference(BaseModel):
    """The second's M-Eval less the first's, on the probes that were scored for both."""

    first: str
    second: str
    finding: Finding
    summary: str
    probes: int = 0
    personas: int = 0
    mean: float | None = None
    low: float | None = None
    high: float | None = None


class Comparison(BaseModel):
    variants: list[Variant]
    settings: dict[str, list[JsonValue]]  # those that differ, with a value for each variant
    differences: list[Difference]
    latency: list[str] = []  # each difference that is shown, or else that none is
    notes: list[str]

    def settings_as_text(self) -> dict[str, list[str]]:
        """Templates are quoted, since they may differ only in their white space."""

        def text(value: JsonValue) -> str:
            is_word = isinstance(value, str) and re.fullmatch(r"[\w./@-]+", value)
            return str(value) if is_word else json.dumps(value, ensure_ascii=False)

        return {name: list(map(text, values)) for name, values in self.settings.items()}
