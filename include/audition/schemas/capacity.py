"""The capacity as an admin sees it: the budget, what holds it, and who waits for it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from audition.schemas.hold import Hold
from audition.schemas.views import Page

Use = Literal["service", "job"]


class Holder(BaseModel):
    use: Use
    submission_ids: list[str] = Field(
        description="All that share a service. None for a job that scores replies or trains."
    )
    amount: float


class Waiter(BaseModel):
    use: Use
    position: int = Field(description="From 1. Services and jobs queue apart.")
    submission_id: str | None = Field(description="Null for a job that scores replies or trains.")
    developer_uid: str | None
    amount: float = Field(description="What it needs beyond that which is held already.")


class Capacity(BaseModel):
    """Amounts are in `unit`. That and the budget are known once the sweep has run."""

    unit: str | None
    budget: float | None = Field(description="Null also where there is no limit.")
    kept_for_jobs: float | None = Field(description="The part of the budget that no service gets.")
    swept_at: datetime | None
    used: float
    free_for_services: float | None
    wanted: float = Field(description="More room that the queues ask for.")
    waiting: int = Field(description="The places in both queues.")
    hold: Hold | None = Field(description="Why no new submission would start, whatever the room.")
    holders: list[Holder]
    queue: Page[Waiter] = Field(description="Services first, and each queue in its order.")
