"""The tables behind the platform's metrics. A change here needs a migration."""

from datetime import datetime

from sqlalchemy import BigInteger
from sqlalchemy.orm import Mapped, mapped_column

from audition.errors import Fault
from audition.registry.tables import Base


class PlatformState(Base):
    """One row: what was last seen of Airflow and of the sweep, for every process to read."""

    __tablename__ = "platform_state"

    created_at: Mapped[datetime] = mapped_column(primary_key=True)
    asked_at: Mapped[datetime | None]  # when Airflow was last asked
    answered: Mapped[bool]
    # These are from its last answer, however old.
    intake_paused: Mapped[bool]  # by the variable, which holds a run before its preflight
    dag_paused: Mapped[bool]  # which holds a run wherever it is
    scheduler_healthy: Mapped[bool]
    scheduler_beat_at: Mapped[datetime | None]
    triggerer_beat_at: Mapped[datetime | None]
    # These are from the last sweep. It has the tasks' settings, which a gateway may not.
    swept_at: Mapped[datetime | None]
    sweep_errors: Mapped[int]
    budget: Mapped[float | None]
    budget_unit: Mapped[str | None]
    kept_for_jobs: Mapped[float | None]


class FaultCount(Base):
    """It only rises. A submission's own `fault` is cleared by a redeploy or a teardown."""

    __tablename__ = "fault_counts"

    owner: Mapped[Fault] = mapped_column(primary_key=True)
    faults: Mapped[int] = mapped_column(BigInteger)
