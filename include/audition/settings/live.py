"""Live traffic: how users are split between models, and how they are measured."""

from typing import Literal

from pydantic import Field

from audition.settings.group import Group


class Live(Group):
    """Live traffic: how a product's users are split between models, and how they are measured."""

    baseline_share: float = Field(
        0.5,
        gt=0,
        le=1,
        description="The smallest share of users that the baseline gets. With 1, it gets them all.",
    )
    newcomer_share: float = Field(
        0.2, gt=0, le=1, description="The largest share of users that any other model gets."
    )
    queue_seconds: float = Field(
        5,
        gt=0,
        description="How long a request may wait in its model's queue before the baseline answers"
        " instead.",
    )
    first_token_seconds: float = Field(
        30,
        gt=0,
        description="How long a request may wait for its model's first text before the baseline "
        "answers instead.",
    )
    decided_by: Literal["conversation_length", "retry_share", "return_share", "thumbs"] = Field(
        "conversation_length",
        description="The measure that names a winner. Choose it before you look at results.",
    )
    window_days: float = Field(
        7, gt=0, le=365, description="How long a user is measured after being assigned to a model."
    )
    wait_for_window: bool = Field(
        False, description="Count a user only once their window has ended."
    )
    pause_minutes: float = Field(
        30, gt=0, le=10_080, description="A longer pause than this ends a conversation."
    )
    max_length: int = Field(
        50, ge=2, description="A user's mean conversation length counts up to this many messages."
    )
