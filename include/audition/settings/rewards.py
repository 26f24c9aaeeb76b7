"""How a reward model is trained."""

from pydantic import Field

from audition.settings.group import Group
from audition.settings.pipeline import LONGEST_JOB_SECONDS


class RewardTraining(Group):
    """Training a reward model."""

    min_pairs: int = Field(
        100, ge=1, description="With fewer pairs than this, no model is recommended."
    )
    epochs: int | None = Field(
        None,
        ge=1,
        le=100,
        description="The passes over the examples. If unset, it is 1, or up to 4 for 450 examples"
        " or fewer.",
    )
    learning_rate: float = Field(5e-5, gt=0, le=1, description="The learning rate of AdamW.")
    batch_size: int = Field(16, ge=1, description="The pairs in each step.")
    context_tokens: int = Field(
        112, ge=32, description="How much of a chat the model reads, in training and when served."
    )
    reply_tokens: int = Field(
        128, ge=8, description="How much of a reply the model reads, in training and when served."
    )
    refit: bool = Field(
        True, description="After a gain is shown, train afresh with the held-out chats too."
    )
    seed: int = Field(
        0, ge=0, lt=2**32, description="The seed for the split, the order and dropout."
    )
    # The rest are for training on the arena's votes.
    max_examples: int = Field(
        5000, ge=1, description="The most votes and thumbs to train on. The newest are taken."
    )
    shared_only: bool = Field(False, description="Train only on chats that people have shared.")
    deadline_seconds: float = Field(
        3 * 3600,
        gt=0,
        le=LONGEST_JOB_SECONDS,
        description="The time limit for training on the arena's votes.",
    )
    interval_seconds: int | None = Field(
        None,
        ge=1,
        le=366 * 86_400,
        description="The time between scheduled trainings. If unset, there are none. It is read "
        "when Airflow parses the DAG.",
    )
    new_votes: int = Field(
        500, ge=1, description="The new votes and thumbs that a scheduled training waits for."
    )
    enter: bool = Field(
        False,
        description="When a scheduled training is recommended, enter the best model again with it.",
    )
