"""A list that may have one column or many, and a header or none. Every column is kept."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from audition.errors import InputError
from audition.inputs.spelling import plain_word
from audition.inputs.tables import SEPARATORS, csv_rows, fitted, is_filler, possible_headers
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
    if header := _find_header(lines, judge):
        start, separator = header
        if title := next(filter(_has_text, lines[:start]), None):
            warn(f"Skipped what stands above the header, from {title.strip()!r:.60}.")
    else:
        lines = ["\n" if _NO_ROW.match(line) else line for line in lines]
        start = 0
        separator = max(SEPARATORS, key=lambda each: sum(each in line for line in lines[:100]))
    reader = csv_rows(source, lines[start:], separator, start)
    headings = [cell.strip() for cell in next(reader)[1]] if header else None
    plain = list(map(plain_word, headings or ()))
    rows: list[tuple[int, list[str]]] = []
    for line, row in reader:
        if not is_filler(row, plain):
            cells = fitted(row, len(plain), f"{source}, line {line}") if header else row
            rows.append((line, [cell.strip() for cell in cells]))
        if len(rows) > max_rows:
            raise InputError(f"{source} has over {max_rows:,} {contents}. Split it.")
    return Listing(headings, rows)


def _has_text(line: str) -> bool:
    return bool(line.strip(f"{SEPARATORS} \n"))


def _find_header(lines: list[str], judge: Judge) -> tuple[int, str] | None:
    """Its index and its separator. A title may be a word that could head a column too."""
    best: dict[tuple[bool, Header, int], tuple[int, str]] = {}
    for index, separator, cells in possible_headers(lines):
        verdict, is_wide = judge(cells), sum(bool(cell.strip()) for cell in cells) > 1
        # Below other single words, a lone `user` is one more row.
        below_a_word = any(line.strip().isalnum() for line in lines[:index])
        if verdict is Header.SURELY or (verdict and (is_wide or not below_a_word)):
            best.setdefault((is_wide, verdict, len(cells)), (index, separator))
    return best[max(best)] if best else None
