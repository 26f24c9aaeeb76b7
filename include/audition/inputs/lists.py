"""A list that may have one column or many, and a header or none. Every column is kept."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from audition.errors import InputError
from audition.inputs.tables import (
    MAX_TITLE_ROWS,
    SEPARATORS,
    fitted,
    is_filler,
    plain_word,
)
from audition.inputs.text import open_text, without_code_fence

MAX_LIST_BYTES = 10_000_000

_NO_ROW = re.compile(r"\s*#|sep=.$")  # a comment, or the line that tells Excel the separator


class Header(IntEnum):
    """Whether a row is one."""

    NO = 0
    MAYBE = 1
    SURELY = 2


Judge = Callable[[list[str]], Header]


@dataclass(frozen=True)
class Listing:
    headings: list[str] | None
    rows: list[tuple[int, list[str]]]  # with the line on which each starts


def parse_list(
    data: bytes,
    source: str,
    contents: str,
    judge: Judge,
    max_rows: int,
    warn: Callable[[str], None],
) -> Listing:
    """Errors call it `source`, and its rows `contents`. Under a header, all rows are as wide."""
    text = without_code_fence(open_text(data, source, on_windows_1252=warn).read())
    lines = io.StringIO(text.replace("\ufeff", ""), newline=None).readlines()
    csv.field_size_limit(max(MAX_LIST_BYTES, csv.field_size_limit()))
    if header := _find_header(lines, judge):
        start, separator = header
        if title := next(filter(_has_text, lines[:start]), None):
            warn(f"Skipped what stands above the header, from {title.strip()!r:.60}.")
    else:
        lines = ["\n" if _NO_ROW.match(line) else line for line in lines]
        start = 0
        separator = max(SEPARATORS, key=lambda each: sum(each in line for line in lines[:100]))
    # Strict, or an unclosed quote would swallow the rest of the file.
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[tuple[int, list[str]]] = []
    line = start + 1
    try:
        headings = [cell.strip() for cell in next(reader)] if header else None
        plain = list(map(plain_word, headings or ()))
        line = start + reader.line_num + 1
        for row in reader:
            if not is_filler(row, plain):
                cells = fitted(row, len(plain), f"{source}, line {line}") if header else row
                rows.append((line, [cell.strip() for cell in cells]))
            if len(rows) > max_rows:
                raise InputError(f"{source} has over {max_rows:,} {contents}. Split it.")
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: its quotes do not pair up ({error}).") from None
    return Listing(headings, rows)


def _has_text(line: str) -> bool:
    return bool(line.strip(f"{SEPARATORS} \n"))


def _find_header(lines: list[str], judge: Judge) -> tuple[int, str] | None:
    """Its index and its separator. A title may be a word that could head a column too."""
    best: dict[tuple[bool, Header, int], tuple[int, str]] = {}
    below_a_word = False
    for index, line in enumerate(lines[:MAX_TITLE_ROWS]):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            verdict, is_wide = judge(cells), sum(bool(cell.strip()) for cell in cells) > 1
            # Below other single words, a lone `user` is one more row.
            if verdict is Header.SURELY or (verdict and (is_wide or not below_a_word)):
                best.setdefault((is_wide, verdict, len(cells)), (index, separator))
        below_a_word |= line.strip().isalnum()
    return best[max(best)] if best else None
