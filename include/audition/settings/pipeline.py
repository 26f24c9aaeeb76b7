"""What a submission may ask for, and what it must pass."""

from typing import Annotated

from pydantic import Field

from audition.settings.group import Group

LONGEST_JOB_SECONDS = 6 * 3600
_USUAL_REPLY_TOKENS = 64


class Limits(Group):
    """What a submission may ask for."""

    max_input_tokens: int = Field(
        4096, ge=512, description="The largest `max_input_tokens` of a submission."
    )
    max_output_tokens: int = Field(
        1024,
        ge=64,
        description="The largest `max_output_tokens` of a submission. A rank needs exactly "
        "`arena.eligible_output_tokens`.",
    )
    best_of: int = Field(16, ge=4, description="The largest `best_of` of a submission.")
    max_model_gb: float = Field(
        500,
        gt=0,
        description="The largest size of a model's weights, or a reward model's, as published.",
    )


class Capacity(Group):
    """The memory that services and jobs share, where there is no GPU."""

    memory_gb: float | None = Field(
        None,
        gt=0,
        description="The memory that Audition may use. If unset, it is the machine's less 2 GB.",
    )
    job_memory_gb: float = Field(
        2, gt=0, description="The memory that a job takes. So much is kept free for one."
    )


class Deadlines(Group):
    """Time limits. Waiting for capacity or behind other callers does not count against them."""

    build_seconds: float = Field(
        3600,
        gt=0,
        le=LONGEST_JOB_SECONDS,
        description="The limit for each of quantizing, tensorizing and measuring the damage.",
    )
    ready_seconds: float = Field(
        300, gt=0, description="The limit for a service to start answering."
    )
    request_seconds: float = Field(
        180, gt=0, description="The limit for the work on one reply of up to 64 tokens."
    )
    token_seconds: float = Field(
        0.25, ge=0, description="Added to a reply's time limits for each token it may have past 64."
    )
    queue_seconds: float = Field(
        120,
        gt=0,
        description="How long a request may wait in a service's queue. After that, it is answered"
        " with `busy`.",
    )
    silence_seconds: float = Field(
        10, ge=1, description="A service that sends no heartbeat for so long is taken to hang."
    )
    scorer_seconds: float = Field(
        2400,
        gt=0,
        le=LONGEST_JOB_SECONDS,
        description="The limit for M-Eval, and for the safety score. Longer replies add "
        "`token_seconds` for each probe.",
    )

    def extra_seconds(self, max_output_tokens: int) -> float:
        return self.token_seconds * max(0, max_output_tokens - _USUAL_REPLY_TOKENS)


class Serving(Group):
    """The predictor and its engines."""

    queue: int = Field(
        32, ge=0, description="How many requests may wait for a service. Further ones get 503."
    )
    # On two cores, eight gained nothing over four.
    batch: int = Field(
        4, ge=1, le=64, description="How many requests the ONNX Runtime engine decodes together."
    )
    kv_cache_mb: int = Field(
        1000,
        ge=1,
        description="The KV cache of each service on CPUs. Callers wait while it is full.",
    )
    prefix_cache_mb: int = Field(
        600, ge=0, description="How much of the KV cache may be kept from earlier turns of chats."
    )


class Stress(Group):
    """The stress check, which every deployed model must pass."""

    requests: int = Field(
        5, ge=1, description="How many full-length requests are sent, one after another."
    )
    max_failures: int = Field(0, ge=0, description="How many of them may fail.")
    max_median_seconds: float = Field(
        60,
        gt=0,
        description="The slowest median latency that passes. Keep it within `arena.reply_seconds`.",
    )
    concurrency: tuple[Annotated[int, Field(ge=1, le=256)], ...] = Field(
        (),
        description="Numbers of callers at which latency is also measured, such as `[1, 2, 4, "
        "8]`. The result never rejects a model.",
    )
    concurrency_seconds: float = Field(
        1800,
        gt=0,
        le=LONGEST_JOB_SECONDS // 2,  # the stage has as long as a job, and must end in time
        description="The time for all of those levels together. Any that are left over are "
        "skipped.",
    )
