"""A closed competition's result, as it is stored and published.

Stored results are never rewritten, so every later version must read these shapes as they are.
"""

from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from audition.schemas.contestant import Unrankable
from audition.schemas.kind import Kind

FORMAT = "audition-result"
FORMAT_VERSION = 1
# Of the cap, the fit, the intervals and the ranks. A change to any of them takes a new number,
# and the recount must go on knowing the old one.
METHOD_VERSION = 1


class Unmeasured(StrEnum):
    """Why the votes give no rank to an entry that could have had one."""

    TOO_FEW_BATTLES = "too_few_battles"
    NOT_LINKED = "not_linked"  # by any chain of battles, to the baseline or to the busiest entry

    @property
    def in_words(self) -> str:
        if self is Unmeasured.NOT_LINKED:
            return "no battles link it to the others"
        return "too few battles"


class LeftOut(StrEnum):
    """Why a vote does not count."""

    EXCLUDED_VOTER = "excluded_voter"


class CastVote(NamedTuple):
    """Not a model, since there may be millions. A field at its default is not written."""

    voter: str  # a pseudonym
    left: str
    right: str
    winner: str
    timed_out: bool = False  # the loser ran out of time, and nobody chose
    why: str | None = None  # it is left out


class UnvotedBattles(NamedTuple):
    """Those that a voter opened with one model and walked away from. The cap counts them."""

    voter: str
    submission_id: str
    battles: int


class _Shape(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _WithOthers(_Shape):
    """Its fields are those that a recount reads. The rest are kept as they come."""

    model_config = ConfigDict(extra="allow")


class ResultRules(_WithOthers):
    name: str
    min_battles: int | None


class RatingSettings(_WithOthers):
    baseline_rating: float
    prior: float = Field(ge=0.001)
    voter_allowance: int = Field(ge=1)
    voter_share: float = Field(gt=0, le=1)
    provisional_battles: int


class ResultSettings(_WithOthers):
    arena: RatingSettings


class PinnedRepo(_Shape):
    repo: str | None = Field(description="Null unless it is known to be public.")
    commit: str
    licence: str | None


class Propriety(_Shape):
    """Its replies in battles, before the cap."""

    scored: int
    flagged: int
    unscored: int = Field(
        description="They still waited for the classifier, and count for nothing."
    )


class ResultEntry(_Shape):
    submission_id: str
    kind: Kind
    submitted_at: datetime
    model: PinnedRepo | None
    base: PinnedRepo | None = Field(description="What an adapter is merged into.")
    reward: PinnedRepo | None
    members: dict[str, float] | None = Field(description="Of a blend, with their weights.")
    parameters: int | None
    judges: dict[str, str] = Field(description="The version of each that scored it, by topic.")
    propriety: Propriety
    unrankable: Unrankable | None
    had_turn: bool = Field(description="The arena retired it when it had the battles for a rank.")


class CountedEntry(_Shape):
    """What the votes say of one entry."""

    submission_id: str
    rating: float | None
    low: float | None
    high: float | None
    battles: int = Field(description="After the cap. The next three are before it.")
    wins: int
    ties: int
    losses: int


class RankedEntry(CountedEntry):
    rating: float
    low: float
    high: float
    rank: int
    best_rank: int
    worst_rank: int


class UnrankedEntry(CountedEntry):
    why: Unrankable | Unmeasured


class Evidence(_Shape):
    """All that the ranking follows from."""

    format: Literal["audition-result"]
    format_version: int
    method_version: int
    audition_version: str
    name: str
    opened_at: datetime
    closed_at: datetime = Field(description="No vote was taken from then on.")
    counted_at: datetime = Field(description="The entries and exclusions are as they stood then.")
    rules: ResultRules
    settings: ResultSettings
    baseline: str | None
    entries: list[ResultEntry]
    unvoted_battles: list[UnvotedBattles]
    left_out: SkipValidation[list[CastVote]]
    votes: SkipValidation[list[CastVote]]


class Result(Evidence):
    ranking: list[RankedEntry]
    unranked: list[UnrankedEntry]


class Recount(BaseModel):
    name: str | None
    matches: bool
    sha256: str = Field(description="Of the file's contents, to compare with the published one.")
    votes: int
    ranking: list[RankedEntry] = Field(description="As the file's votes give it.")
    differences: list[str]


class ResultSummary(BaseModel):
    """A stored result without its evidence."""

    name: str
    closed_at: datetime
    sha256: str = Field(description="The result's digest, which `audition recount` prints.")
    votes: int
    left_out: int
    unscored_replies: int
    ranking: list[RankedEntry]
    unranked: list[UnrankedEntry]
