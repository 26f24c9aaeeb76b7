"""The gateway's address, and what it allows each key."""

from pydantic import Field

from audition.settings.group import Group


class Gateway(Group):
    url: str | None = Field(
        None,
        pattern=r"^https?://[^\s/?#]+/?$",
        description="Where browsers reach it, for links. Unset: the address that they asked for.",
    )
    live_submissions: int = Field(
        3, ge=1, description="A developer's most that are pending, deployed or being judged."
    )
    requests_per_minute: int = Field(
        600, ge=1, description="For each key, in each process. A minute's may come at once."
    )
    chats_at_once: int = Field(
        3,
        ge=1,
        description="A key's most battles, and chats with one rival model, in each process.",
    )
    max_body_bytes: int = Field(500_000, ge=1000, le=900_000, description="Of one request.")
    max_history: int = Field(500, ge=1, description="The most messages in one chat.")
    open_leaderboard: bool = Field(
        True, description="`/leaderboard` needs no key, since the original client sends none."
    )

    @property
    def max_json_values(self) -> int:
        """In one body: room for the longest chat with a dozen parts in every message."""
        return 40 * max(self.max_history, 500)
