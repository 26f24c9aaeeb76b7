"""What is known about a submission, as its owner sees it."""

from datetime import date, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, computed_field

from audition.errors import Fault
from audition.schemas.blend import shares
from audition.schemas.competition import CompetitionInfo, Outlook
from audition.schemas.digits import beside
from audition.schemas.endpoint import EndpointFacts, EndpointSpec, EndpointStatus
from audition.schemas.flow import Flow
from audition.schemas.formatter import Formatter, FormatterOrAuto
from audition.schemas.hold import Hold
from audition.schemas.kind import Kind
from audition.schemas.repo import public_name
from audition.schemas.safety import PARTS, failing_set, passing_share
from audition.schemas.spec import GenerationParams
from audition.schemas.standing import Standing
from audition.schemas.status import EvalStatus, Status
from audition.system.progress import WorkDone

SERVED_AS_IT_IS = "The model is served as it is."
BLEND_REWARD_MODEL, BLEND_MODEL_SIZE = "random", "n/a"  # as the original platform has them


class DiskUse(BaseModel):
    """The most bytes of weights that a job has on its disk at once."""

    quantizing: int
    comparing: int  # beside the artifact


class PinnedBase(BaseModel):
    """The model that an adapter is merged into."""

    repo: str
    revision: str

    def __str__(self) -> str:
        return f"{self.repo} at {self.revision[:12]}"


class ModelFacts(BaseModel):
    revision: str
    architecture: str
    parameters: int
    bytes: int
    pickled: bool = False
    disk: DiskUse | None = None  # 0.1.0 did not record it
    served_bits: int = 8  # for each weight of its layers
    private: bool | None = None  # a folder, or a private or gated repo; 0.1.0 did not record it
    onnx: bool | None = None  # on CPUs, ONNX Runtime can serve it. Nor did 0.1.0 record this
    context: int | None = None  # the most tokens that it takes, where that is known
    suggests_auto: bool = False  # its chat template gives a formatter unlike the submitted one
    base: PinnedBase | None = None  # of an adapter, whose sizes here are the merged model's
    # In its artifact's key. It is raised for the models whose bytes a release changes.
    layout_version: int = 1
    # What decides whether vLLM can serve it.
    own_head: bool = False  # its head is not its embedding table
    max_gpus: int | None = None  # the most that it can be split over, where that is known
    ungrouped_experts: bool = False  # their integer weights have one scale for each channel
    own_formatter: Formatter | None = None  # of a reward model: what it was trained with
    licences: list[str] = []  # as its card states them
    base_licences: list[str] = []
    tied_parameters: int = 0  # those that are stored twice. They are looked for only in an entry

    @property
    def distinct_parameters(self) -> int:
        return self.parameters - self.tied_parameters


class Preflight(BaseModel):
    model: ModelFacts | None = None  # an endpoint and a blend have no weights to read
    reward: ModelFacts | None = None
    endpoint: EndpointFacts | None = None
    warnings: list[str]
    prompt: str | None = None
    prompt_tokens: int | None = None
    # What `formatter: auto` came to. Both are None for any other formatter.
    formatter: Formatter | None = None
    stopping_words: tuple[str, ...] | None = None
    competition: CompetitionInfo | None = None  # whose rules it was checked against

    def with_outlook(self, outlook: Outlook) -> "Preflight":
        warnings = [*self.warnings, *filter(None, [outlook.refusal])]
        return self.model_copy(update={"competition": outlook.competition, "warnings": warnings})


class TensorError(BaseModel):
    name: str
    error: float = Field(ge=0, allow_inf_nan=False)  # the change's norm over the tensor's


class Damage(BaseModel):
    """How a quantized model's next-token odds differ from its source's, on a fixed chat."""

    mean_kl: float = Field(ge=0, allow_inf_nan=False)  # in nats
    top1_agreement: float = Field(ge=0, le=1)
    tokens: int

    def text(self, *limits: float) -> str:
        return (
            f"mean KL {beside(self.mean_kl, *limits, places=3, style='g')}, "
            f"top-1 agreement {self.top1_agreement:.1%} over {self.tokens} tokens"
        )

    def __str__(self) -> str:
        return self.text()


class Quantization(BaseModel):
    scheme: str  # "none" for a family that is served as it is
    source_bytes: int
    bytes: int
    reused: bool
    worst_tensors: list[TensorError] = []
    # Once a try at measuring it has ended well, one of these two is set.
    damage: Damage | None = None
    unmeasured: str | None = None  # why not

    @property
    def lacks_damage(self) -> bool:
        """Whether we quantized it and do not know what that cost, which bars its admission."""
        return self.damage is None and self.unmeasured != SERVED_AS_IT_IS


class StressLevel(BaseModel):
    concurrency: int
    requests: int
    failures: int
    replies_per_second: float
    percentiles: dict[str, float]
    within_limit: bool


class StressReport(BaseModel):
    seconds: list[float]
    requests: int
    failures: int
    percentiles: dict[str, float]
    mean: float | None
    levels: list[StressLevel] = []  # of the sweep over concurrency, where there was one
    max_concurrency: int | None = None  # the highest of them within the limits


class Estimate(BaseModel):
    """A score, with its 95% interval."""

    value: float = Field(allow_inf_nan=False)
    low: float
    high: float
    count: int = Field(gt=0)
    unscored: int = 0  # replies for which the judge gave no answer
    kinds: dict[str, float] = {}  # the mean for each kind of probe
    version: str = Field(description="Judge, rubric, probes and seed. Compare only within one.")

    def is_safe_enough(self, minimum: float, false_alarms: float) -> bool:
        """Of a safety score: whether it passes the gate."""
        passing = passing_share(minimum, false_alarms)
        return self.value >= passing and not failing_set(self.kinds, passing)

    def text(self, *thresholds: float) -> str:
        unscored = f" and {self.unscored} unscored" if self.unscored else ""
        kinds = "".join(
            f", {kind} {beside(mean, *thresholds, places=2 if kind in PARTS else 1)}"
            for kind, mean in self.kinds.items()
        )
        return (
            f"{beside(self.value, *thresholds)} (95% interval {self.low:.2f} to {self.high:.2f}) "
            f"over {self.count} replies{unscored}{kinds}"
        )

    def __str__(self) -> str:
        return self.text()


class StageTiming(BaseModel):
    name: str
    flow: Flow | None = None  # whose run it is part of
    start: datetime
    seconds: float | None  # None while it runs
    attempts: int  # its tries
    error_code: str | None = None  # once it has failed for good


class LogLine(BaseModel):
    number: int
    timestamp: datetime
    level: str
    entry: str


class Record(Standing):
    submission_id: str
    kind: Kind = Kind.MODEL
    developer_uid: str
    status: Status
    reason: str
    ended_as: Status | None = Field(
        None,
        description="What a torn-down one was before. `reason`, `fault` and `error_code` say why.",
    )
    fault: Fault | None
    error_code: str | None = None
    disqualified: str | None = Field(None, description="Why, if it is.")
    admitted: bool
    attempt: int
    queue_position: int | None
    hold: Hold | None = Field(None, description="A pause or an outage that keeps it waiting.")
    timestamp: datetime
    model_repo: str = Field(description="Or an endpoint's model, or the ids of a blend's members.")
    endpoint: EndpointSpec | None = None
    endpoint_status: EndpointStatus | None = None
    blend: dict[str, float] | None = Field(None, description="Each member's weight.")
    model_revision: str | None
    base_repo: str | None = Field(None, description="What an adapter is merged into.")
    base_revision: str | None = None
    licence: str | None = Field(None, description="As the model's card states it.")
    base_licence: str | None = None
    reward_repo: str | None
    reward_revision: str | None = None
    competition: str | None = Field(None, description="The one in which it is an entry.")
    duplicate_of: str | None = Field(
        None, description="For admins: an earlier entry with the same weights and settings."
    )
    model_name: str | None
    generation_params: GenerationParams
    formatter: FormatterOrAuto  # `auto` only until preflight has passed
    reward_formatter: Formatter
    variant_settings: dict[str, str] = Field(
        {}, description="Its commits, and its settings that are not defaults, as short text."
    )
    model_architecture: str | None
    model_num_parameters: int | None
    model_eval_status: EvalStatus | None
    stay_in_character: float | None
    safety_score: float | None
    scores: dict[str, Estimate] = Field({}, description="By topic, with those that do not gate.")
    engine: str | None = Field(None, description="What its service last generated with.")
    device: str | None = Field(None, description="What that ran on: `CPU`, or the GPUs' names.")
    stress: StressReport | None
    quantization: Quantization | None
    stages: list[StageTiming]
    progress: list[WorkDone] = Field([], description="Of what it is doing or waiting for now.")
    submission_type: Literal["basic"] = "basic"
    preference_data_url: str | None = None

    @property
    def awaits_verdict(self) -> bool:
        return self.status is Status.PENDING or self.model_eval_status is EvalStatus.PENDING

    @property
    def safety_version(self) -> str | None:
        return score.version if (score := self.scores.get("safety")) else None

    @property
    def blend_shares(self) -> dict[str, float]:
        return shares(self.blend or {})

    @property
    def teardown_has_ended(self) -> bool:
        """Whether one that was asked for is done, or has failed for good."""
        failed = any(stage.error_code for stage in self.stages if stage.flow is Flow.TEARDOWN)
        return failed or self.status is Status.TORNDOWN

    @computed_field
    @property
    def display_name(self) -> str:
        return self.model_name or self.submission_id

    @computed_field
    @property
    def model_group(self) -> str:
        return public_name(self.model_repo)[:24]

    @computed_field
    @property
    def language_model(self) -> str:
        return self.model_repo

    @computed_field
    @property
    def reward_model(self) -> str | None:
        return BLEND_REWARD_MODEL if self.blend else self.reward_repo

    @computed_field
    @property
    def model_size(self) -> str | None:
        count = self.model_num_parameters
        if count is None:
            return BLEND_MODEL_SIZE if self.blend else None
        return f"{round(count / 1e9)}B" if count >= 999.5e6 else f"{round(count / 1e6)}M"

    @computed_field
    @property
    def best_of(self) -> int:
        return self.generation_params.best_of

    @computed_field
    @property
    def max_input_tokens(self) -> int:
        return self.generation_params.max_input_tokens

    @computed_field
    @property
    def max_output_tokens(self) -> int:
        return self.generation_params.max_output_tokens

    @computed_field
    @property
    def us_pacific_date(self) -> date:
        return self.timestamp.astimezone(ZoneInfo("America/Los_Angeles")).date()
