"""The registry's tables. A change here needs a migration."""

from collections.abc import Collection
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from pydantic import BaseModel
from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    DateTime,
    Dialect,
    Double,
    Enum,
    ForeignKey,
    Index,
    MetaData,
    SQLColumnExpression,
    Text,
    TypeDecorator,
    UniqueConstraint,
    true,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from audition.errors import Fault
from audition.registry.json_fields import json_field
from audition.schemas.flow import Flow
from audition.schemas.kind import HOSTED, Kind
from audition.schemas.pins import Pins
from audition.schemas.record import Damage, ModelFacts, Quantization, StressReport
from audition.schemas.spec import Spec
from audition.schemas.status import ACTIVE, ENDED, EvalStatus, Status

_MOST_PARAMETERS = 5000


def now() -> datetime:
    return datetime.now(UTC)


def among(column: SQLColumnExpression[Any], values: Collection[Any] | None) -> ColumnElement[bool]:
    """Narrows a query, unless there are so many values that reading every row is quicker."""
    return true() if values is None or len(values) > _MOST_PARAMETERS else column.in_(list(values))


class _Moment(TypeDecorator[datetime]):
    """UTC in, UTC out: SQLite keeps no time zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Document(TypeDecorator[BaseModel]):
    impl = JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, model: type[BaseModel]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: BaseModel | None, dialect: Dialect) -> Any:
        return value and value.model_dump(mode="json")

    def process_result_value(self, value: Any, dialect: Dialect) -> BaseModel | None:
        return value and self.model.model_validate(value)


def words(kind: type[StrEnum]) -> Enum:
    return Enum(kind, native_enum=False, length=20, values_callable=lambda e: [m.value for m in e])


class ArtifactKind(StrEnum):
    """Of an artifact. Each kind has a store of its own."""

    MODEL = "model"
    REWARD = "reward"


class ArtifactState(StrEnum):
    BUILDING = "building"
    READY = "ready"
    DELETING = "deleting"


class Dispatch(StrEnum):
    """Whether Airflow has a run."""

    WAITING = "waiting"
    DISPATCHED = "dispatched"
    DROPPED = "dropped"  # it was no longer wanted, so Airflow never got it


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text(),
        float: Double(),  # SQLAlchemy 2.0 would take Float
        datetime: _Moment(),
        dict[str, Any]: JSON(),
        **{
            kind: words(kind)
            for kind in (
                ArtifactKind,
                ArtifactState,
                Dispatch,
                EvalStatus,
                Fault,
                Flow,
                Kind,
                Status,
            )
        },
        **{
            model: Document(model)
            for model in (Damage, ModelFacts, Pins, Quantization, Spec, StressReport)
        },
    }


class Installation(Base):
    """One row. Its id is random, so a new registry owns nothing that an old one made."""

    __tablename__ = "installation"

    id: Mapped[str] = mapped_column(primary_key=True)
    sweeper: Mapped[str | None]  # the DAG run that is sweeping


class Submission(Base):
    __tablename__ = "submissions"
    __table_args__ = (
        Index(None, "created_at", "id"),
        Index(None, "developer_uid", "created_at"),
        Index(None, "status", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    dns_label: Mapped[str] = mapped_column("service_name", unique=True)  # in its jobs' pods' names
    repo: Mapped[str] = mapped_column(index=True)  # lower case; versions are counted within it
    version: Mapped[int]
    developer_uid: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    kind: Mapped[Kind] = mapped_column(default=Kind.MODEL)
    spec: Mapped[Spec]
    status: Mapped[Status]
    attempt: Mapped[int]
    reason: Mapped[str]
    fault: Mapped[Fault | None]
    error_code: Mapped[str | None]
    admitted: Mapped[bool] = mapped_column(default=False, index=True)
    barred: Mapped[bool] = mapped_column(default=False)  # only an admin may bring it back
    eval_status: Mapped[EvalStatus | None] = mapped_column(index=True)
    hub_token: Mapped[str | None]  # encrypted, and kept only while pending
    model: Mapped[ModelFacts | None]
    reward: Mapped[ModelFacts | None]
    quantization: Mapped[Quantization | None]
    stress: Mapped[StressReport | None]
    engine: Mapped[str | None]  # as its service last said
    device: Mapped[str | None]
    competition_id: Mapped[int | None] = mapped_column(index=True)  # the one that it entered
    pins: Mapped[Pins | None]  # of an entry that has weights

    @property
    def is_hosted(self) -> bool:
        """Whether it has artifacts and a service of its own."""
        return self.kind in HOSTED

    @property
    def is_being_evaluated(self) -> bool:
        return self.eval_status is EvalStatus.PENDING

    @property
    def is_under_way(self) -> bool:
        """Whether this attempt has yet to get its first verdict."""
        deployed = self.status is Status.DEPLOYED
        return self.status is Status.PENDING or (deployed and not self.admitted)

    @property
    def is_live(self) -> bool:
        return self.status in ACTIVE or self.is_being_evaluated

    @property
    def is_idle(self) -> bool:
        """It has ended, and nothing needs its service, unless a blend does."""
        return self.status in ENDED and not self.is_being_evaluated

    def awaits(self, flow: Flow) -> bool:
        """Whether a run of this flow has anything left to do."""
        return {
            Flow.SUBMISSION: self.is_under_way,
            Flow.EVALUATION: self.is_being_evaluated,
            Flow.TEARDOWN: self.status is not Status.TORNDOWN,
        }[flow]


def spec_field(*path: str) -> Any:
    """For lists of many submissions, where validating every spec would take most of the time."""
    return json_field(Submission.spec, *path)


MODEL_NAME = spec_field("model_name").as_string().label("model_name")
MAX_OUTPUT_TOKENS = (
    spec_field("generation_params", "max_output_tokens").as_integer().label("max_output_tokens")
)
# For queries: it is pending, deployed or being judged.
IS_LIVE = Submission.status.in_(ACTIVE) | (Submission.eval_status == EvalStatus.PENDING)


class Change(Base):
    """A submission's last change. Only triggers write it: see `changes`."""

    __tablename__ = "changes"

    submission_id: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(BigInteger, index=True)


class BlendMember(Base):
    """For queries. The blend's spec has the members' order and their weights."""

    __tablename__ = "blend_members"

    blend_id: Mapped[str] = mapped_column(ForeignKey(Submission.id), primary_key=True)
    member_id: Mapped[str] = mapped_column(ForeignKey(Submission.id), primary_key=True, index=True)


class Event(Base):
    """A move between statuses."""

    __tablename__ = "events"

    id: Mapped[int] = mapped_column(primary_key=True)
    submission_id: Mapped[str] = mapped_column(ForeignKey(Submission.id), index=True)
    attempt: Mapped[int]
    status: Mapped[Status]
    reason: Mapped[str]
    fault: Mapped[Fault | None]  # a teardown clears the submission's own
    at: Mapped[datetime] = mapped_column(default=now)


class LogEntry(Base):
    __tablename__ = "logs"

    id: Mapped[int] = mapped_column(primary_key=True)
    submission_id: Mapped[str] = mapped_column(ForeignKey(Submission.id), index=True)
    at: Mapped[datetime] = mapped_column(default=now)
    level: Mapped[str]
    entry: Mapped[str]


class DagRun(Base):
    """A run that is wanted or that Airflow has, tied to the one attempt that it may change."""

    __tablename__ = "runs"
    __table_args__ = (UniqueConstraint("run_id", "flow"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    flow: Mapped[Flow]
    run_id: Mapped[str]
    submission_id: Mapped[str] = mapped_column(ForeignKey(Submission.id), index=True)
    attempt: Mapped[int]
    alive_at: Mapped[datetime] = mapped_column(default=now)
    restarts: Mapped[int] = mapped_column(default=0)  # the lost runs that came before this one
    dispatch: Mapped[Dispatch] = mapped_column(index=True)
    outcome: Mapped[str | None]  # once set, the run changes nothing more


class StageRun(Base):
    __tablename__ = "stages"

    run: Mapped[int] = mapped_column(ForeignKey(DagRun.id), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    started_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]
    tries: Mapped[int] = mapped_column("attempts")
    error: Mapped[str | None]
    error_code: Mapped[str | None]  # only once no further try will be made
    fault: Mapped[Fault | None]
    progress: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))  # by activity


class Measurement(Base):
    """A gate's score. Its run gives the submission and the attempt."""

    __tablename__ = "scores"
    # SQLite would otherwise have to step through each detail to reach the version behind it.
    __table_args__ = (Index(None, "run", "topic", "value", "version"),)

    run: Mapped[int] = mapped_column(ForeignKey(DagRun.id), primary_key=True)
    topic: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[float]
    # Both as in the detail, which is too large to read for a list.
    version: Mapped[str | None]
    estimate: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    detail: Mapped[dict[str, Any]] = mapped_column(deferred=True)


class Artifact(Base):
    __tablename__ = "artifacts"

    key: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[ArtifactKind]
    state: Mapped[ArtifactState]
    prefix: Mapped[str | None]
    holder: Mapped[str | None]
    lease_ends_at: Mapped[datetime | None]
    damage: Mapped[Damage | None]


class ArtifactClaim(Base):
    """A submission's use of an artifact, made before the artifact need exist."""

    __tablename__ = "claims"

    key: Mapped[str] = mapped_column(primary_key=True)
    submission_id: Mapped[str] = mapped_column(ForeignKey(Submission.id), primary_key=True)


class Service(Base):
    """The one service of a model artifact. Its row stays when it stops, to go on counting."""

    __tablename__ = "services"

    name: Mapped[str] = mapped_column(primary_key=True)
    # Raised whenever the running one is given up, so that a late deletion spares its successor.
    generation: Mapped[int] = mapped_column(default=1)
    started_at: Mapped[datetime | None]
    url: Mapped[str | None]
    restarts: Mapped[int] = mapped_column(default=0)  # since it last answered
    prefix: Mapped[str | None]  # of the artifact that it was started from
    reward_gb: Mapped[float] = mapped_column(default=0)  # its room for reward models


class ServiceClaim(Base):
    """A submission's use of a service, which goes with its last claim."""

    __tablename__ = "service_claims"

    submission_id: Mapped[str] = mapped_column(ForeignKey(Submission.id), primary_key=True)
    attempt: Mapped[int]
    service: Mapped[str] = mapped_column(ForeignKey(Service.name), index=True)
    reward_uri: Mapped[str | None]
    failed_loads: Mapped[int] = mapped_column(default=0)  # of its reward model, in a row


class Reservation(Base):
    """A share of the capacity, or a place in the queue for one.

    Claims on one service share its `amount`, and those with one reward model its `reward_amount`.
    """

    __tablename__ = "reservations"

    id: Mapped[int] = mapped_column(primary_key=True)
    holder: Mapped[str] = mapped_column(unique=True)
    submission_id: Mapped[str | None] = mapped_column(ForeignKey(Submission.id))  # None: the arena
    service: Mapped[str | None]  # None: a job
    amount: Mapped[float]
    reward: Mapped[str | None]
    reward_amount: Mapped[float] = mapped_column(default=0)
    granted: Mapped[bool] = mapped_column(default=False)
    gpus: Mapped[list[str] | None] = mapped_column(
        JSON(none_as_null=True)
    )  # the machine's, by UUID
    lease_ends_at: Mapped[datetime | None]
    first_place: Mapped[int | None]  # in its queue, when it joined

    @property
    def parts(self) -> dict[str, float]:
        """What it takes, under names that are the same for all who share a part."""
        if self.service is None:
            return {self.holder: self.amount}
        return {self.service: self.amount, f"{self.service}/{self.reward}": self.reward_amount}
