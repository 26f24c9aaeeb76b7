"""Measuring JSON before it is parsed, when a value costs far more than the bytes that spell it.

Each step is a scan in C, or a loop over what an earlier step has bounded. JSON that is malformed
may pass, but only where a parser would stop before it had read more than was counted.
"""

import json

from audition.errors import InputError
from audition.inputs.documents import MAX_DEPTH

MAX_KEYS = 500  # in one object: a model that forbids unknown keys makes an error of each

_NOT_STRUCTURE = bytes(set(range(256)) - set(b"[]{}:,"))


class TooLarge(InputError):
    """A request, or a part of one, is over a limit."""


def require_few_values(document: bytes, max_values: int, name: str) -> bytes:
    """Gives the brackets, colons and commas that stand outside its strings."""
    if not (encoding := json.detect_encoding(document)).startswith("utf-8"):
        document = document.decode(encoding, "replace").encode()  # `json` reads UTF-16 and 32 too
    if not document.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"[", b"{")):
        return b""  # one value at most
    too_many = TooLarge(f"{name} has over {max_values:,} JSON values")
    unescaped = document.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * max_values:  # a key and a string for each
        raise too_many
    outside_strings = bytearray()
    for piece in unescaped.split(b'"')[::2]:  # `join` would take 80 bytes for each piece
        outside_strings += piece
    structure = bytes(outside_strings).translate(None, _NOT_STRUCTURE)
    if sum(map(structure.count, b",[{")) > max_values:
        raise too_many
    return structure


def require_small_json(document: bytes, max_values: int, name: str) -> None:
    """Few values, little nesting, and no object with very many keys."""
    keys: list[int] = []  # so far, in each list or object that is open
    for mark in require_few_values(document, max_values, name).replace(b",", b"").decode():
        if mark in "[{":
            keys.append(0)
            if len(keys) > MAX_DEPTH:
                raise InputError(f"{name} is nested more than {MAX_DEPTH} deep")
        elif mark == ":":
            keys[-1] += 1
            if keys[-1] > MAX_KEYS:
                raise TooLarge(f"{name} has an object with over {MAX_KEYS:,} keys")
        else:
            keys.pop()
            if not keys:
                return
