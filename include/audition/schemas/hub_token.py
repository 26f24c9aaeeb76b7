"""The Hub token that a submission may come with. It is kept apart, and is never part of a spec."""

from collections.abc import Mapping
from typing import Any

from audition.errors import InputError

# Ours, the one in Chaiverse's submissions, and the one that its first client sends.
TOKEN_FIELDS = ("hub_token", "hf_token", "hf_auth_token")
_LONGEST = 2000


def take_hub_token(fields: Mapping[str, Any]) -> tuple[dict[str, Any], str | None]:
    """A submission's fields without its token, and the token."""
    given = {name: token for name in TOKEN_FIELDS if (token := checked_token(fields.get(name)))}
    if len(set(given.values())) > 1:
        raise InputError(f"{' and '.join(given)} hold different Hub tokens. Keep one.")
    rest = {name: value for name, value in fields.items() if name not in TOKEN_FIELDS}
    return rest, next(iter(given.values()), None)


def checked_token(given: object) -> str | None:
    """It goes into a header and an environment. No message may quote it."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return None
    token = given.strip() if isinstance(given, str) else ""
    if not (0 < len(token) <= _LONGEST and token.isascii() and token.isprintable()) or " " in token:
        raise InputError(
            "The Hub token should be one word of ASCII, such as hf_ and 34 letters.",
            subject="hub_token",
        )
    return token
