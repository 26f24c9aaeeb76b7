"""A card's lorebook: notes that a front end adds to the prompt, always or when a keyword comes up.

A persona's memory is the same in every chat, so it gets the notes that always apply.
"""

import re
from typing import Any, NamedTuple

from audition.errors import InputError

# Such as `@@depth 4`, on a line of its own.
_DECORATOR = re.compile(r"^@@@?(\w+).*\n?", re.MULTILINE)
# Each field's name in the V2 and V3 specs, in Agnai's memory books and in SillyTavern's world info.
_CONTENT = ("content", "entry")
_KEYS = ("keys", "keywords", "key")
_SECONDARY_KEYS = ("secondary_keys", "secondaryKeys", "keysecondary")
_ORDER = ("insertion_order", "weight", "order")


class Lore(NamedTuple):
    constant: list[str]
    keyed: int  # how many enabled entries wait for a keyword


def read_lore(book: object, name: str) -> Lore:
    """`name` is the character's. It heads each of their turns, so as a keyword it always holds."""
    entries = book.get("entries") if isinstance(book, dict) else book
    entries = list(entries.values()) if isinstance(entries, dict) else entries or []
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise InputError("its lorebook's entries should be a list of objects.")
    names = {name.casefold(), *name.casefold().split()[:1], "{{char}}"}
    constant, keyed = [], 0
    for entry in sorted(filter(_is_enabled, entries), key=_order):
        content = _first(entry, _CONTENT) or ""
        if not isinstance(content, str):
            raise InputError("the content of each entry of its lorebook should be text.")
        decorators = _DECORATOR.findall(content)
        text = _DECORATOR.sub("", content).strip()
        if not text or ("dont_activate" in decorators and "activate" not in decorators):
            continue
        if _is_true(entry.get("constant")) or "activate" in decorators or _is_about(entry, names):
            constant.append(text)
        else:
            keyed += 1
    return Lore(constant, keyed)


def _first(entry: dict[str, Any], keys: tuple[str, ...]) -> object:
    return next(filter(None, map(entry.get, keys)), None)


def _is_true(flag: object) -> bool:
    return str(flag).strip().lower() in ("true", "1")


def _is_enabled(entry: dict[str, Any]) -> bool:
    enabled = entry.get("enabled")
    return (enabled is None or _is_true(enabled)) and not _is_true(entry.get("disable"))


def _order(entry: dict[str, Any]) -> float:
    try:
        return float(str(_first(entry, _ORDER)))
    except ValueError:
        return 100  # both front ends' default


def _is_about(entry: dict[str, Any], names: set[str]) -> bool:
    if _is_true(entry.get("selective")) and _first(entry, _SECONDARY_KEYS):
        return False
    keys = _first(entry, _KEYS)
    listed = keys if isinstance(keys, list) else str(keys or "").split(",")
    return any(str(key).strip().casefold() in names for key in listed)
