"""The gateway's address, and what it allows each key."""

from typing import Self

from pydantic import Field, model_validator

from audition.settings.group import Group


class Gateway(Group):
    """The HTTP API and the console. Each gateway process counts requests by itself."""

    url: str | None = Field(
        None,
        pattern=r"^https?://[^\s/?#]+/?$",
        description="The gateway's public address, for links. If unset, the address in the "
        "request is used.",
    )
    live_submissions: int = Field(
        3,
        ge=1,
        description="The most submissions of one developer that may be pending, deployed or being"
        " judged.",
    )
    requests_per_minute: int = Field(
        600,
        ge=1,
        description="The rate limit of each key or end user. A minute's requests may come at once.",
    )
    chats_at_once: int = Field(
        3,
        ge=1,
        description="The most battles that one person may wait for at once, and the most chats "
        "with one model that is not theirs.",
    )
    backend_requests_per_minute: int | None = Field(
        None,
        description="The rate limit of all of a backend's users together. If unset, it is 100 "
        "times one user's.",
    )
    backend_chats_at_once: int = Field(
        128,
        ge=2,
        description="The most chats and battles that a backend may have at once. One of its users"
        " may have half.",
    )
    max_body_bytes: int = Field(
        500_000, ge=1000, le=900_000, description="The largest body of a request."
    )
    max_history: int = Field(500, ge=1, description="The most messages in one chat.")
    open_leaderboard: bool = Field(
        True,
        description="Let `GET /leaderboard` be read with no key, since Chaiverse's client sends "
        "none.",
    )

    @model_validator(mode="after")
    def _one_user_cannot_use_up_a_backend(self) -> Self:
        if self.backend_rate < 2 * self.requests_per_minute:
            raise ValueError(
                "backend_requests_per_minute should be at least twice requests_per_minute, "
                "or one user could use it up"
            )
        return self

    @property
    def backend_rate(self) -> int:
        given = self.backend_requests_per_minute
        return 100 * self.requests_per_minute if given is None else given

    @property
    def max_json_values(self) -> int:
        """In one body: room for the longest chat with a dozen parts in every message."""
        return 40 * max(self.max_history, 500)
