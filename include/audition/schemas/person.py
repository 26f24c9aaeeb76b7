"""A person's name: which ones a key may have."""

import unicodedata

from audition.errors import InputError

MAX_KEY_NAME_LENGTH = 64
SEARCH_HELP = "Only those whose name contains this, in any letter case."
_PUNCTUATION = "_.@+-"


def is_key_name(name: str) -> bool:
    """Marks are allowed because many scripts write their vowels with them."""
    return (
        len(name) <= MAX_KEY_NAME_LENGTH
        and name[:1].isalnum()
        and all(c in _PUNCTUATION or unicodedata.category(c)[0] in "LMN" for c in name)
    )


def check_key_name(name: str) -> None:
    if not is_key_name(name):
        raise InputError(
            f"{name!r:.80} cannot be a key's name. That is up to {MAX_KEY_NAME_LENGTH} letters, "
            f"digits and {_PUNCTUATION} and starts with a letter or digit."
        )
