"""The scheduled teardown."""

from pydantic import Field

from audition.settings.group import Group


class Sweep(Group):
    """The scheduled clean-up."""

    interval_seconds: int = Field(
        300,
        ge=1,
        le=86_400,
        description="The time between sweeps. It is read when Airflow parses the DAG.",
    )
    history_days: float = Field(
        3,
        gt=0,
        le=36_500,
        description="How long the embedded Airflow keeps the runs of the scheduled DAGs.",
    )
    grace_seconds: float = Field(
        86_400,
        ge=0,
        description="How long a submission that has ended is kept before it is torn down.",
    )
    retention_days: float | None = Field(
        None,
        gt=0,
        le=36_500,
        description="Users' chats, replies and comments are erased at this age. If unset, they "
        "are kept.",
    )
