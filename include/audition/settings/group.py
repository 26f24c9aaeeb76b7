"""A table of audition.toml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator


def tidied(values: Any) -> Any:
    """Without stray spaces, or the CR that a Windows file leaves on a variable. Blank is unset."""
    if not isinstance(values, dict):
        return values
    kept = {}
    for key, value in values.items():
        if isinstance(value, str):
            value = value.strip("\r\n" if key == "password" else None)
        if value != "":
            kept[key] = value
    return kept


class Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, values: Any) -> Any:
        return tidied(values)

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_one(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and kind in (int, float, int | None, float | None):
            raise ValueError(f"should be a number, not {str(value).lower()}")
        return value
