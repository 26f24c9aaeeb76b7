"""Measuring JSON before it is parsed, when a value costs far more than the bytes that spell it.

Each step is a scan in C, or a loop over what an earlier step has bounded. JSON that is malformed
may pass, but only where a parser would stop before it had read more than was counted.
"""

import json

from audition.errors import InputError
from audition.inputs.documents import MAX_DEPTH

# A model that forbids unknown keys makes an error of each, so large objects share an allowance.
USUAL_KEYS = 20
MAX_FURTHER_KEYS = 1100

_NOT_STRUCTURE = bytes(set(range(256)) - set(b"[]{}:,"))


class TooLarge(InputError):
    """A request, or a part of one, is over a limit."""


def require_small_json(document: bytes, max_values: int, name: str) -> None:
    """Few values, little nesting, and few keys in large objects. Errors call it `name`."""
    if not (encoding := json.detect_encoding(document)).startswith("utf-8"):
        document = document.decode(encoding, "replace").encode()  # `json` reads UTF-16 and 32 too
    if not document.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"[", b"{")):
        return  # one value at most
    unescaped = document.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') <= 4 * max_values:  # a key and a string for each
        structure = _structure(unescaped)
        if sum(map(structure.count, b",[{")) <= max_values:
            _check_structure(structure, name)
            return
    _check_structure(_structure(unescaped[:1000]), name)  # deep nesting is the clearer cause
    raise TooLarge(f"{name} has over {max_values:,} JSON values")


def _structure(unescaped: bytes) -> bytearray:
    """The brackets, colons and commas that stand outside strings."""
    outside_strings = bytearray()
    for piece in unescaped.split(b'"')[::2]:  # `join` would take 80 bytes for each piece
        outside_strings += piece
    return outside_strings.translate(None, _NOT_STRUCTURE)


def _check_structure(structure: bytearray, name: str) -> None:
    keys: list[int] = []  # so far, in each list or object that is open
    further_keys = 0
    for mark in structure.replace(b",", b"").decode():
        if mark in "[{":
            keys.append(0)
            if len(keys) > MAX_DEPTH:
                raise InputError(f"{name} is nested more than {MAX_DEPTH} deep")
        elif mark == ":":
            keys[-1] += 1
            further_keys += keys[-1] > USUAL_KEYS
            if further_keys > MAX_FURTHER_KEYS:
                raise TooLarge(f"{name} has over {MAX_FURTHER_KEYS:,} keys in large JSON objects")
        else:
            keys.pop()
            if not keys:
                return
