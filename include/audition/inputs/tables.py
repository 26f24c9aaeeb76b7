"""Tables as people, spreadsheets and programs save them: CSV or rows of JSON, gzipped or not.

A CSV file may have any usual separator, titles and empty rows.
"""

import csv
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TextIO

from audition.errors import InputError
from audition.inputs.json_rows import json_rows, starts_as_json
from audition.inputs.json_table import JsonTable
from audition.inputs.spelling import plain_word
from audition.inputs.text import open_text, open_unpacked, read_at_most

MAX_BYTES = 1_000_000_000  # of CSV. JSON is never held whole, and has no limit
MAX_LINE_BYTES = 10_000_000  # a cell may hold a whole conversation
SEPARATORS = ",;\t|"

_MAX_TITLE_ROWS = 50
_FENCE = "```"


class Table(Protocol):
    headings: list[str]  # as `plain_word` gives them

    def cells(
        self, columns: Sequence[str], nested: Collection[str] = ()
    ) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """Each row's line, and its text in two or more columns. One that is lacking is empty.

        From JSON, a cell of a `nested` column may be any value.
        """


@contextmanager
def open_table(
    file: Path,
    contents: str,
    is_header: Callable[[Collection[str]], bool],
    wanted: str,
    warn: Callable[[str], None],
) -> Iterator[Table]:
    """Errors call the rows `contents`, and say that the columns should be `wanted`."""
    with open_unpacked(file, f"Save its {contents} as CSV or JSON Lines.") as stream:
        head = stream.peek(1)[:4096]
        if not starts_as_json(head):
            text = open_text(_csv_bytes(stream, file), str(file), on_windows_1252=warn)
            yield _find_table(file, text, is_header, wanted)
            return
        table = JsonTable(json_rows(stream, head, file), is_header)
        if not table.headings:
            raise InputError(f"{file} has no {contents}.")
        if not is_header(table.headings):
            found = ", ".join(table.first_keys)
            raise InputError(f"{file} has no rows with the keys {wanted}. It has {found!r:.200}.")
        yield table


def read_data(file: Path, contents: str, max_bytes: int) -> bytes:
    """Of a CSV file. Errors call its rows `contents`."""
    with open_unpacked(file, f"Save its {contents} as CSV.") as stream:
        return _csv_bytes(stream, file, max_bytes)


def _csv_bytes(stream: BinaryIO, file: Path, max_bytes: int = MAX_BYTES) -> bytes:
    data = read_at_most(stream, file, max_bytes, " Keep only the columns that are needed.")
    start = 0
    while len(data) - start > MAX_LINE_BYTES:
        ends = (data.rfind(end, start, start + MAX_LINE_BYTES + 1) for end in (b"\n", b"\r"))
        if not (start := max(ends) + 1):
            raise InputError(f"{file} has a line of over {MAX_LINE_BYTES:,} bytes.")
    return data


def possible_headers(lines: Iterable[str]) -> Iterator[tuple[int, str, list[str]]]:
    """The index of each line that could be the header, a separator, and the cells that gives."""
    csv.field_size_limit(MAX_BYTES)
    for index, line in enumerate(islice(lines, _MAX_TITLE_ROWS)):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            yield index, separator, cells


def csv_rows(
    source: Path | str, lines: Iterable[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it starts, where `skipped` lines came before these."""
    csv.field_size_limit(MAX_BYTES)
    # Strict, or an unclosed quote would swallow the rest of the file.
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for row in rows:
            yield line, row
            line = skipped + rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: its quotes do not pair up ({error}).") from None


def _find_table(
    file: Path, text: TextIO, is_header: Callable[[Collection[str]], bool], wanted: str
) -> "_CsvTable":
    """The separator is the one that gives the columns, so it is never a guess."""
    for index, separator, cells in possible_headers(text):
        if is_header(headings := list(map(plain_word, cells))):
            return _CsvTable(file, index + 1, headings, csv_rows(file, text, separator, index + 1))
    text.seek(0)
    first = next(filter(None, map(str.strip, text)), "")
    found = f"It starts with {first!r:.120}." if first else "It is empty."
    raise InputError(f"{file} has no header row with the columns {wanted}. {found}")


class _CsvTable:
    def __init__(
        self, file: Path, line: int, headings: list[str], rows: Iterator[tuple[int, list[str]]]
    ) -> None:
        self.headings = headings
        self._file, self._line, self._rows = file, line, rows

    def cells(
        self, columns: Sequence[str], nested: Collection[str] = ()
    ) -> Iterator[tuple[int, tuple[Any, ...]]]:
        headings, width = self.headings, len(self.headings)
        wanted = list(map(plain_word, columns))
        if any(headings.count(name) > 1 for name in wanted):
            raise InputError(f"{self._file}, line {self._line}: a column appears twice. Keep one.")
        # A column that the file lacks is read from an empty cell after the last.
        pick = itemgetter(*(headings.index(name) if name in headings else width for name in wanted))
        filler_starts = {"", _FENCE, wanted[0]}  # which spares most rows the whole test
        for line, row in self._rows:
            if len(row) != width:
                row = fitted(row, width, f"{self._file}, line {line}")
            cells = pick([*row, ""])
            if plain_word(cells[0]) not in filler_starts or not is_filler(row, headings):
                yield line, cells


def fitted(row: list[str], width: int, where: str) -> list[str]:
    if "".join(row[width:]).strip():
        raise InputError(
            f"{where}: it has {len(row)} cells, and the header {width}. "
            "Quote any that holds the separator."
        )
    return (row + [""] * width)[:width]


def is_filler(row: list[str], headings: list[str]) -> bool:
    """An empty row, a code fence, or the header again, as in files that were joined."""
    return "".join(row).strip() in ("", _FENCE) or [plain_word(cell) for cell in row] == headings
