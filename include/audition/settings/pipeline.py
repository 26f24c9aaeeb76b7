"""What a submission may ask for, and what it must pass."""

from typing import Annotated

from pydantic import Field

from audition.settings.group import Group

LONGEST_JOB_SECONDS = 6 * 3600
_USUAL_REPLY_TOKENS = 64


class Limits(Group):
    max_input_tokens: int = Field(4096, ge=512, description="The most a submission may ask for.")
    max_output_tokens: int = Field(
        1024, ge=64, description="The same. A rank needs `arena.eligible_output_tokens`."
    )
    best_of: int = Field(16, ge=4, description="The same.")
    max_model_gb: float = Field(
        500, gt=0, description="Of a model's weights, and of a reward model's, as published."
    )


class Capacity(Group):
    memory_gb: float | None = Field(
        None, gt=0, description="The budget, without GPUs. Unset: the machine's less 2 GB."
    )
    job_memory_gb: float = Field(2, gt=0, description="What a job takes, and is kept free for one.")


class Deadlines(Group):
    build_seconds: float = Field(
        3600,
        gt=0,
        le=LONGEST_JOB_SECONDS,
        description="For each of quantize, tensorize and damage.",
    )
    ready_seconds: float = Field(300, gt=0, description="For a service to start answering.")
    request_seconds: float = Field(
        180, gt=0, description="For the work on one reply of up to 64 tokens."
    )
    token_seconds: float = Field(
        0.25, ge=0, description="Added to a reply's time limits for each token it may have past 64."
    )
    queue_seconds: float = Field(
        120, gt=0, description="For a reply's turn to come. After that, the service is busy."
    )
    silence_seconds: float = Field(
        10, ge=1, description="A service that sends no heartbeat for so long is taken to hang."
    )
    scorer_seconds: float = Field(
        2400,
        gt=0,
        le=LONGEST_JOB_SECONDS,
        description="For M-Eval, and for the safety score. Longer replies add token_seconds.",
    )

    def extra_seconds(self, max_output_tokens: int) -> float:
        return self.token_seconds * max(0, max_output_tokens - _USUAL_REPLY_TOKENS)


class Serving(Group):
    queue: int = Field(32, ge=0, description="Requests that may wait for a service. More get 503.")
    batch: int = Field(
        4, ge=1, le=64, description="Requests that the ONNX Runtime engine decodes together."
    )
    kv_cache_mb: int = Field(
        1000,
        ge=1,
        description="For all keys and values, in each service on CPUs. More callers wait.",
    )
    prefix_cache_mb: int = Field(
        600, ge=0, description="How much of that may be kept from earlier turns of chats."
    )


class Stress(Group):
    requests: int = Field(5, ge=1, description="Full-length requests, sent in turn.")
    max_failures: int = Field(0, ge=0, description="How many of them may fail.")
    max_median_seconds: float = Field(
        60,
        gt=0,
        description="The slowest median that passes. Keep it within `arena.reply_seconds`.",
    )
    concurrency: tuple[Annotated[int, Field(ge=1, le=256)], ...] = Field(
        (), description="Numbers of callers to measure at, such as `[1, 2, 4, 8]`. It never gates."
    )
    concurrency_seconds: float = Field(
        1800,
        gt=0,
        le=LONGEST_JOB_SECONDS // 2,  # the stage has as long as a job, and must end in time
        description="For all of those levels together. The ones left over are skipped.",
    )
