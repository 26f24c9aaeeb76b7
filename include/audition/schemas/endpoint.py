"""The `endpoint` block of a spec: someone else's server, which speaks OpenAI's chat API.

The key is no part of it, so that a spec can be stored, shown and passed on as it is.
"""

import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    ValidationError,
    field_validator,
    model_validator,
)

from audition.errors import InputError

_URL_ADVICE = "should be an OpenAI base URL, such as https://host/v1"
_PLAIN_HOST = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?|\[[0-9a-f:]+\]")


def base_url(text: str) -> str:
    """In the one spelling that every parser reads alike, so the host checked is the host called.

    No error quotes the text, which may hold a key.
    """
    text = text.strip()
    if not re.match(r"https?://[^/]", text, re.IGNORECASE) or re.search(r"[\s\\]", text):
        raise ValueError(_URL_ADVICE)
    if "@" in text.split("/")[2]:
        raise ValueError("cannot hold a user or a password. Give the key apart from it")
    if "?" in text or "#" in text:
        raise ValueError(f"{_URL_ADVICE}, with no ? or # part")
    try:
        url = HttpUrl(text)
    except ValidationError:
        raise ValueError(_URL_ADVICE) from None
    if not (text.isprintable() and url.port and _PLAIN_HOST.fullmatch(url.host or "")):
        raise ValueError(_URL_ADVICE)
    return str(url).rstrip("/").removesuffix("/chat/completions")


def checked_key(given: object) -> str | None:
    """It goes into a header and an environment. No message may quote it."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return None
    key = given.strip().removeprefix("Bearer ") if isinstance(given, str) else ""
    if not re.fullmatch(r"[!-~]{1,8000}", key):
        raise InputError(
            "The endpoint's key should be one word of ASCII. Paste it anew.", subject="key"
        )
    return key


def take_from_endpoint(fields: Mapping[str, Any], name: str) -> tuple[dict[str, Any], Any]:
    """A submission's fields without `endpoint.key` or `endpoint.key_env`, and what that held."""
    if not isinstance(fields.get("endpoint"), Mapping):
        return dict(fields), None
    block = dict(fields["endpoint"])
    taken = block.pop(name, None)
    return {**fields, "endpoint": block}, taken


class EndpointFacts(BaseModel):
    """What preflight found out about a server."""

    answers_as: str | None = None  # the model that its answer names
    omitted: tuple[str, ...] = Field((), description="Fields of a request that it cannot take.")
    alternating: bool = Field(False, description="It takes no system message, and no greeting.")
    unsent_settings: tuple[str, ...] = Field((), description="Of the generation parameters.")


class EndpointStatus(BaseModel):
    """What a record says of an endpoint beside its spec."""

    has_key: bool
    needs_consent: bool = Field(description="It is a developer's, so it gets only shared chats.")
    answers_as: str | None
    unsent_settings: tuple[str, ...] = Field(description="Generation parameters with no effect.")
    spent_today: float | None = Field(description="In the UTC day, with the gates' requests.")


class EndpointSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    url: str = Field(max_length=500, description="An OpenAI base URL, such as https://host/v1.")
    model: str = Field(min_length=1, max_length=200, description="As that server names it.")
    input_price: float | None = Field(
        None, ge=0, le=1e9, description="For a million tokens of input, in any one currency."
    )
    output_price: float | None = Field(
        None, ge=0, le=1e9, description="For a million tokens of output."
    )
    daily_limit: float | None = Field(
        None, gt=0, description="The most to spend in a UTC day, at those prices."
    )
    reasoning_effort: str | None = Field(
        None, pattern=r"^[a-z]{1,20}$", description="For a model that reasons: none, low, high."
    )
    reasoning_tokens: int = Field(
        0, ge=0, le=32_768, description="Room to reason, on top of max_output_tokens."
    )

    def cost(self, prompt_tokens: int, output_tokens: int) -> float | None:
        """None without prices."""
        if self.input_price is None or self.output_price is None:
            return None
        return (prompt_tokens * self.input_price + output_tokens * self.output_price) / 1e6

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: Any) -> Any:
        if isinstance(fields, cls):
            return fields
        if not isinstance(fields, Mapping):
            raise ValueError("should have a url and a model, as in {url: ..., model: ...}")
        given = {name: value for name, value in fields.items() if value not in (None, "")}
        if "key_env" in given:
            raise ValueError(
                "key_env is read only by the CLI. The API takes the key itself as endpoint.key, "
                "and Airflow the name of a connection as endpoint_conn_id"
            )
        if given.keys() & {"key", "api_key"}:
            raise ValueError(
                "cannot hold a key here. The CLI reads it from the variable that endpoint.key_env "
                "names, the API from endpoint.key, and Airflow from endpoint_conn_id"
            )
        return given

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        return base_url(url)

    @field_validator("model")
    @classmethod
    def _check_model(cls, model: str) -> str:
        if not (model.strip() and model.strip().isprintable()):
            raise ValueError("should be one line of plain text")
        return model.strip()

    @field_validator(
        "input_price", "output_price", "daily_limit", "reasoning_tokens", mode="before"
    )
    @classmethod
    def _refuse_booleans(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError(f"should be a number, not {str(value).lower()}")
        return value

    @model_validator(mode="after")
    def _check_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("needs both input_price and output_price, or neither")
        if self.daily_limit and not (self.input_price or self.output_price):
            raise ValueError("daily_limit is an amount of money, so it needs prices above 0")
        return self
