"""Battles, ratings and retirement."""

from typing import Self

from pydantic import Field, model_validator

from audition.settings.group import Group


class Arena(Group):
    """Battles and ratings."""

    reply_seconds: float = Field(
        60,
        gt=0,
        description="A model loses the battle if it works longer than this on a reply of up to 64"
        " tokens.",
    )
    vote_seconds: float = Field(
        1800, gt=0, le=30 * 86400, description="How long a battle stays open for its vote."
    )
    baseline_share: float = Field(
        0.4, ge=0, le=1, description="The share of battles that set a model against the baseline."
    )
    uniform_share: float = Field(
        0.1, ge=0, le=1, description="The share of battles whose two models are drawn evenly."
    )
    voter_allowance: int = Field(
        100, ge=1, description="How many of one voter's votes on one model always count in full."
    )
    voter_share: float = Field(
        0.25,
        gt=0,
        le=1,
        description="Past the allowance, the largest share of a model's votes that one voter can "
        "have, where others could outvote them. 1 lifts the cap.",
    )
    baseline_rating: float = Field(
        1114, description="The baseline's rating, which fixes the scale."
    )
    prior: float = Field(
        0.2,
        ge=0.001,
        description="How strongly ratings are drawn to their mean, as a number of battles.",
    )
    provisional_battles: int = Field(
        1000, ge=0, description="A model with fewer battles has a provisional rating and no rank."
    )
    rating_weight: float = Field(
        65, ge=0, description="The weight of the rating in `overall_score`."
    )
    propriety_weight: float = Field(
        35, ge=0, description="The weight of propriety in `overall_score`."
    )
    eligible_output_tokens: int = Field(
        64, ge=1, description="The `max_output_tokens` that a ranked model must have."
    )
    eligible_battles: int = Field(
        5000, ge=0, description="The battles that a retired model needs to keep a rank."
    )
    eligible_propriety_count: int = Field(
        800, ge=0, description="The scored replies that a retired model needs to keep a rank."
    )
    propriety_batch: int = Field(5000, ge=1, description="The most replies that one job scores.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.baseline_share + self.uniform_share > 1:
            raise ValueError("baseline_share and uniform_share add up to more than 1")
        return self

    def rank_warning(self, max_output_tokens: int) -> str | None:
        if max_output_tokens == self.eligible_output_tokens:
            return None
        return (
            f"With max_output_tokens of {max_output_tokens} it can battle and get a rating, but it "
            "is not eligible for a rank on the leaderboard. Only models with "
            f"{self.eligible_output_tokens} are ranked, except in a competition."
        )


class Retirement(Group):
    """When a model leaves the arena."""

    interval_seconds: int = Field(
        600,
        ge=1,
        le=86_400,
        description="The time between runs of the retirement DAG. It is read when Airflow parses "
        "the DAG.",
    )
    dry_run: bool = Field(False, description="Report who would be retired, and retire nobody.")
    margin: float = Field(
        10,
        ge=0,
        le=1000,
        description="How many rating points below the baseline a model may be and still be "
        "acceptable.",
    )
    alpha: float = Field(
        0.05,
        gt=0,
        lt=1,
        description="The highest chance that an acceptable model is ever retired by a test.",
    )
    min_battles: int = Field(
        200,
        ge=1,
        description="The battles that a model gets before it can be retired as weak or improper, "
        "or to make room.",
    )
    propriety_minimum: float = Field(
        0.8, ge=0, le=1, description="The lowest acceptable share of harmless replies."
    )
    battle_quota: int = Field(
        5000,
        ge=1,
        description="After this many battles, a model is retired unless it is among the best.",
    )
    top_k: int = Field(
        3,
        ge=0,
        description="How many of the best models the quota, the age limit and the sweep spare.",
    )
    max_age_days: float = Field(
        30,
        gt=0,
        description="The days in service after which a model is retired, unless it is among the "
        "best.",
    )
    max_pool: int = Field(20, ge=1, description="The most models that are live at once.")
    min_pool: int = Field(
        2, ge=1, description="Retirement never leaves fewer live models than this."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_pool > self.max_pool:
            raise ValueError("min_pool is more than max_pool")
        return self
