"""The report: whether anything is better than the baseline, and how sure that is."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, Field, JsonValue

from audition.schemas.formatter import Formatter
from audition.schemas.kind import Kind
from audition.schemas.live import LiveModel, Measure
from audition.schemas.status import Status
from audition.schemas.views import Traffic


class Decision(StrEnum):
    SHIP = "ship"
    KEEP = "keep"  # the baseline
    UNDECIDED = "undecided"


class Result(StrEnum):
    """Of one contestant against the baseline, in the order in which they are listed."""

    BETTER = "better"
    MIXED = "mixed"  # better by one measure, and worse by another
    UNDECIDED = "undecided"
    NO_GAIN = "no_gain"  # any gain is shown to be under `report.least_gain`
    WORSE = "worse"


class WinRate(BaseModel):
    """From 0 to 1, with a tie as half a win."""

    value: float
    low: float
    high: float


class Battles(BaseModel):
    """Against the baseline, as they were voted on."""

    won: int = 0
    tied: int = 0
    lost: int = 0
    voters: int = 0

    @property
    def count(self) -> int:
        return self.won + self.tied + self.lost


class Gate(BaseModel):
    name: str
    value: float
    low: float | None = None
    high: float | None = None
    passed: bool | None = Field(description="By today's settings. Null if it has no minimum.")
    thresholds: list[float] = Field([], description="What it is held against. The first decides.")


class Example(BaseModel):
    """The end of one battle against the baseline, without anybody's name."""

    battle_id: str
    won: bool
    message: str
    reply: str
    baseline_reply: str


class Takeaway(BaseModel):
    """How to serve a submission, or one member of a blend."""

    submission_id: str
    share: float = Field(description="Of the turns. It is 1 but in a blend.")
    artifact: str | None = None
    reward_artifact: str | None = None
    formatter: Formatter | None = None
    settings: dict[str, JsonValue] = {}
    command: str | None = Field(None, description="For a POSIX shell.")
    notes: list[str] = []


class Entrant(BaseModel):
    """What is known of a submission by itself. Of another's, a developer gets only the name."""

    submission_id: str
    status: Status
    display_name: str = ""
    kind: Kind = Kind.MODEL
    obstacle: str | None = Field(None, description="Why it must not be shipped, if there is cause.")
    gates: list[Gate] = []
    traffic: Traffic | None = None


class Contestant(Entrant):
    result: Result = Result.UNDECIDED
    better_by: list[str] = Field([], description="`battles`, and the deciding live measure.")
    worse_by: list[str] = Field([], description="`battles`, and any live measure but the wait.")
    battles: Battles = Battles()
    win_rate: WinRate | None = Field(None, description="It holds however often it is read.")
    win_rate_without_style: WinRate | None = Field(None, description="A plain 95% interval.")
    live: LiveModel | None = Field(None, description="For admins, where it has had live users.")
    battles_needed: int | None = Field(None, description="About how many more would decide it.")
    users_needed: int | None = Field(None, description="The same, in live users of all models.")
    to_decide: str | None = Field(None, description="Those in words: either of them, or both.")
    examples: list[Example] = []
    takeaway: list[Takeaway] = []

    @property
    def can_ship(self) -> bool:
        return self.result is Result.BETTER and not self.obstacle


class Report(BaseModel):
    summary: str
    decision: Decision
    winner: str | None = None
    notes: list[str] = []
    at: datetime
    baseline: Entrant | None = None
    tried: int = Field(description="Every submission ever admitted, but the baseline.")
    decided_by: Measure = Field(description="The live measure that can name a winner.")
    contestants: list[Contestant] = Field([], description="The most promising first.")
    unlisted: int = Field(0, description="Those that were judged too, and are not listed.")

    def of(self, submission_id: str) -> Contestant | None:
        return next((c for c in self.contestants if c.submission_id == submission_id), None)

    def shows_better(self, submission_id: str) -> bool:
        """Whether it is shown to beat the baseline, and nothing stands against shipping it."""
        found = self.of(submission_id)
        return found is not None and found.can_ship
