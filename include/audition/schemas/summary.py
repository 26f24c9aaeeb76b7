"""What a list of thousands of submissions shows of each."""

from collections.abc import Iterable

from pydantic import BaseModel

from audition.schemas.record import Record
from audition.schemas.status import EvalStatus, Status


class Summary(BaseModel):
    """These fields of its record."""

    submission_id: str
    model_name: str | None
    status: Status
    admitted: bool
    queue_position: int | None
    turn_position: int | None = None
    model_eval_status: EvalStatus | None
    stay_in_character: float | None
    safety_score: float | None
    safety_version: str | None  # compare safety scores only within one
    variant_settings: dict[str, str] = {}


def mixed_safety_warning(listed: Iterable[Record | Summary]) -> str | None:
    """For a list that shows their safety scores side by side."""
    versions = {each.safety_version for each in listed} - {None}
    if len(versions) < 2:
        return None
    return (
        f"These safety scores are of {len(versions)} versions, whose classifiers or provocations "
        "differ, so not all can be compared. Evaluating a submission again brings it up to date."
    )
