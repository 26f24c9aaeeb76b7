"""A training of a reward model on the arena's votes, as admins see it."""

import re
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel, Field

from audition.errors import Fault
from audition.schemas.rewards import RewardReport


class TrainingStatus(StrEnum):
    RUNNING = "running"
    RECOMMENDED = "recommended"
    NOT_RECOMMENDED = "not_recommended"  # it had too few votes, or showed no gain
    FAILED = "failed"
    DELETED = "deleted"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class Collected(BaseModel):
    """What the arena gave a training."""

    votes: int
    thumbs: int
    chats: int
    voters: int
    left_out: int = Field(description="For the voter cap, or as older than `max_examples`.")

    def __str__(self) -> str:
        rest = f", leaving out {self.left_out:,} by the voter cap or for age" * bool(self.left_out)
        return (
            f"{self.votes:,} votes and {self.thumbs:,} thumbs, from {self.voters:,} voters in "
            f"{self.chats:,} chats{rest}"
        )


class StepsDone(NamedTuple):
    """How far one pass of training has come. A job can tell that only as a line of its log."""

    done: int
    total: int
    seconds_left: int

    def __str__(self) -> str:
        return f"step {self.done} of {self.total}, with about {self.seconds_left} s to go"

    @classmethod
    def of(cls, line: str) -> "StepsDone | None":
        found = re.search(r"step (\d+) of (\d+), with about (\d+) s to go", line)
        return cls(*map(int, found.groups())) if found else None


class StoredFile(BaseModel):
    bytes: int
    sha256: str


class Training(BaseModel):
    training_id: int
    status: TrainingStatus
    recommended: bool
    reason: str
    fault: Fault | None = Field(description="Of one that failed. `submitter`: the base is unfit.")
    requested_by: str
    timestamp: datetime
    base_repo: str
    base_revision: str | None
    collected: Collected | None
    report: RewardReport | None
    reward_repo: str | None = Field(description="What a submission names its model by, if any.")
    files: dict[str, StoredFile] = Field(description="Of its model.")
    submission_id: str | None = Field(description="The best model, as entered again with it.")

    @property
    def awaits_verdict(self) -> bool:
        return self.status is TrainingStatus.RUNNING
