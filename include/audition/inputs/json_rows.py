"""Rows of JSON, as JSON Lines or as one list. Only one row is in memory at a time."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from audition.errors import InputError
from audition.inputs.documents import common_json_slip
from audition.inputs.text import open_unpacked, read_at_most

MAX_ROW_CHARACTERS = 20_000_000  # a row may hold a whole chat, with its pictures

Row = dict[str, Any]

_BLOCK = 2**18
_LOOKAHEAD = 2**12
# Files that were joined have a byte-order mark each. A pasted one may have a fence or a comment.
_BETWEEN_ROWS = re.compile(r"(?:[\s,\ufeff]|```\w*|//.*\n)*+")
_LIST_START = re.compile(r"\[\s*[{\]]")
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # NaN: an empty cell
_REMEDY = "The file should be JSON Lines: one whole {...} on each line."


def starts_as_json(head: bytes) -> bool:
    text = head.decode(json.detect_encoding(head), "ignore")
    start = _after_gap(text, 0)
    return text.startswith("{", start) or bool(_LIST_START.match(text, start))


def read_json_lines(file: Path, max_bytes: int, max_rows: int) -> Iterator[tuple[int, Row]]:
    """Each row with a line number of its own. There is at least one."""
    with open_unpacked(file, "Save it as JSON Lines.") as stream:
        data = read_at_most(stream, file, max_bytes, " Use a sample of its rows.")
    last = 0
    for count, (line, row) in enumerate(json_rows(io.BytesIO(data), data[:4], file), start=1):
        if count > max_rows:
            raise InputError(f"{file} has over {max_rows:,} rows. Use a sample of them.")
        if line == last:
            raise InputError(f"{file}, line {line}, has several rows. {_REMEDY}")
        last = line
        # Or a spreadsheet's heading "Context" would be dropped as an extra field.
        yield line, {key.strip().lower(): value for key, value in row.items()} | row
    if not last:
        raise InputError(f"{file} has no rows.")


def json_rows(stream: BinaryIO, head: bytes, file: Path) -> Iterator[tuple[int, Row]]:
    """Each row with the line on which it starts. `head` is the stream's first bytes."""
    window = _Window(io.TextIOWrapper(stream, json.detect_encoding(head)))
    in_list = False
    try:
        while mark := window.next_mark():
            if mark == "]" if in_list else mark == "[" and window.starts_list():
                in_list = not in_list
                window.at += 1
            else:
                yield window.line, window.row()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8. Save it as UTF-8.") from None
    except InputError as error:
        raise InputError(f"{file}, line {window.line}, {error}") from None
    if in_list:
        raise InputError(f"{file} is cut short: its list has no end. Download or export it again.")


def _after_gap(text: str, at: int) -> int:
    gap = _BETWEEN_ROWS.match(text, at)
    return gap.end() if gap else at


class _Window:
    """The part of a text that is being parsed."""

    def __init__(self, source: io.TextIOBase) -> None:
        self._source = source
        self._text = ""
        self._ended = False
        self._counted = 0  # how far `line` has been counted
        self.at = 0
        self.line = 1

    def next_mark(self) -> str:
        """The first character of what comes next, or none at the end."""
        while True:
            self.at = _after_gap(self._text, self.at)
            self.line += self._text.count("\n", self._counted, self.at)
            self._counted = self.at
            if len(self._text) - self.at >= _LOOKAHEAD or not self._read_more():
                return self._text[self.at : self.at + 1]

    def starts_list(self) -> bool:
        return bool(_LIST_START.match(self._text, self.at))

    def row(self) -> Row:
        while True:
            try:
                row, self.at = _DECODER.raw_decode(self._text, self.at)
            except json.JSONDecodeError as error:
                self._recover(error)
            except (ValueError, RecursionError):
                raise InputError("has too long a number, or is nested too deeply.") from None
            else:
                if not isinstance(row, dict):
                    raise InputError(f"is not a JSON object. {_REMEDY}")
                return row

    def _recover(self, error: json.JSONDecodeError) -> None:
        """Read on, if the row may only have run past the window's end."""
        # A word or an escape that is cut is reported at its start.
        ran_out = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
        if ran_out and len(self._text) - self.at > MAX_ROW_CHARACTERS:
            raise InputError(f"has a row of over {MAX_ROW_CHARACTERS:,} characters. {_REMEDY}")
        if not (ran_out and self._read_more()):
            near = self._text[max(self.at, error.pos - 20) : error.pos + 20]
            slip = common_json_slip(error)
            what = slip or error.msg.removesuffix(" at").removesuffix(" starting")
            advice = "It may be cut short." if ran_out and not slip else _REMEDY
            raise InputError(f"is not JSON ({what}, near {near!r}). {advice}") from None

    def _read_more(self) -> bool:
        if not self._ended:
            # Doubling, so that a long row is parsed only a few times.
            more = self._source.read(max(_BLOCK, len(self._text) - self.at))
            self._ended = not more
            if more:
                self._text, self.at, self._counted = self._text[self.at :] + more, 0, 0
        return not self._ended
