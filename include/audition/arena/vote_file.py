"""Reading votes from a CSV file, as people and spreadsheets save one."""

import codecs
import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path

from audition.errors import InputError
from audition.schemas.standing import Winner

MAX_MODELS = 5000  # the fit holds several square matrices
MAX_BYTES = 1_000_000_000
MAX_LINE_BYTES = 10_000_000  # other columns may hold whole conversations

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 50
_MIN_WEIGHT = 1e-9  # any less is lost in the fit's rounding
_MAX_SPELLINGS = 4 * MAX_MODELS
_TOO_MANY = f"names over {MAX_MODELS} models, which is too many to rate."
_COLUMNS = (("left", "right", "winner"), ("modela", "modelb", "winner"))
_WEIGHT = "voteweight"
_WINNERS = {
    **dict.fromkeys(("left", "modela"), Winner.LEFT),
    **dict.fromkeys(("right", "modelb"), Winner.RIGHT),
    **dict.fromkeys(("tie", "tiebothbad", "bothbad"), Winner.TIE),
}

_Tally = dict[tuple[str, str, Winner], float]


@dataclass(frozen=True)
class _Header:
    delimiter: str
    line: int
    words: list[str]
    columns: list[int]  # of the left model, the right model, the winner and any weight


def read_votes(file: Path, warn: Callable[[str], None]) -> _Tally:
    data = _read_bytes(file)
    csv.field_size_limit(MAX_BYTES)
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        tally = _count(file, data, "utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        try:
            tally = _count(file, data, "cp1252")
        except UnicodeDecodeError:
            raise InputError(f"{file} is not UTF-8. Save it as UTF-8.") from None
        warn(f"{file} is not UTF-8, and was read as Windows-1252.")
    tally = _by_usual_spelling(tally, warn)
    if mirrored := [key for key in tally if key[0] == key[1]]:
        warn(f"Left out {sum(map(tally.pop, mirrored)):.10g} vote(s) between a model and itself.")
    if not tally:
        raise InputError(f"{file} has no votes between two models.")
    if len({name for key in tally for name in key[:2]}) > MAX_MODELS:
        raise InputError(f"{file} {_TOO_MANY}")
    return tally


def _read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            size = file.stat().st_size  # a pipe's is 0
            data = b"" if size > MAX_BYTES else stream.read((size or MAX_BYTES) + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    if max(size, len(data)) > MAX_BYTES:
        raise InputError(f"{file} is over {MAX_BYTES:,} bytes. Keep only the votes' three columns.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1")):
        raise InputError(f"{file} is a workbook, an archive or Parquet. Save its votes as CSV.")
    start = 0
    while len(data) - start > MAX_LINE_BYTES:
        ends = (data.rfind(end, start, start + MAX_LINE_BYTES + 1) for end in (b"\n", b"\r"))
        if not (start := max(ends) + 1):
            raise InputError(f"{file} has a line of over {MAX_LINE_BYTES:,} bytes.")
    return data


def identity(name: str) -> str:
    """What stays of a name whatever its letter case, its letters' width or a closing full stop."""
    return unicodedata.normalize("NFKC", _tidy(name)).casefold().removesuffix(".")


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def _word(cell: str) -> str:
    """A heading or a label, without its case, spaces and punctuation."""
    return re.sub(r"[\s_()\ufeff-]", "", identity(cell))


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding, newline="")


def _find_header(file: Path, top: list[str]) -> _Header:
    for number, line in enumerate(top, start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            words = [_word(cell) for cell in cells]
            for wanted in _COLUMNS:
                if not set(wanted) <= set(words):
                    continue
                used = (*wanted, _WEIGHT) if _WEIGHT in words else wanted
                if any(words.count(word) > 1 for word in used):
                    raise InputError(f"{file}, line {number}: a column appears twice. Keep one.")
                return _Header(delimiter, number, words, [words.index(word) for word in used])
    first = next((f" It starts with {line.strip()!r:.120}." for line in top if line.strip()), "")
    raise InputError(
        f"{file} has no header row with the columns left, right and winner, or model_a, model_b "
        f"and winner.{first or ' It is empty.'}"
    )


def _count(file: Path, data: bytes, encoding: str) -> _Tally:
    header = _find_header(file, list(islice(_lines(data, encoding), _MAX_TITLE_ROWS)))
    rows = csv.reader(
        islice(_lines(data, encoding), header.line, None),
        delimiter=header.delimiter,
        skipinitialspace=True,
        strict=True,  # or an unclosed quote would swallow the rest of the file
    )
    pick, width = itemgetter(*header.columns[:3]), len(header.words)
    weighted = header.columns[3:]
    # Millions of rows have few distinct spellings, so each is interpreted once.
    meanings: dict[tuple[str, str, str], tuple[str, str, Winner]] = {}
    tally: _Tally = defaultdict(float)
    names: set[str] = set()
    line = header.line + 1
    try:
        for row in rows:
            if len(row) != width:
                row = _fitted(row, width)
            cells = pick(row)
            if not (vote := meanings.get(cells)) and (vote := _vote(row, header)):
                meanings[cells] = vote
                names.update(vote[:2])
                if len(names) > _MAX_SPELLINGS:
                    raise InputError(f"by here it {_TOO_MANY}")
            if vote:
                tally[vote] += _weight(row[weighted[0]]) if weighted else 1
            line = header.line + rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}, line {line}: its quotes do not pair up ({error}).") from None
    except InputError as error:
        raise InputError(f"{file}, line {line}: {error}") from None
    return tally


@lru_cache(maxsize=4096)
def _weight(cell: str) -> float:
    with suppress(ValueError):
        if _MIN_WEIGHT <= (weight := float(cell.strip().replace(",", ".") or 1)) <= 1:
            return weight
    raise InputError(f"the vote_weight is {cell!r:.80}. It should be above 0, and at most 1.")


def _fitted(row: list[str], width: int) -> list[str]:
    if "".join(row[width:]).strip():
        raise InputError(
            f"it has {len(row)} cells, and the header {width}. Quote any that holds the separator."
        )
    return (row + [""] * width)[:width]


def _vote(row: list[str], header: _Header) -> tuple[str, str, Winner] | None:
    """None for a blank row, a code fence, and the header again, as in files that were joined."""
    left, right, label = (_tidy(row[column]) for column in header.columns[:3])
    if left and right and (winner := _WINNERS.get(_word(label))):
        return left, right, winner
    if "".join(row).strip() in ("", "```") or [_word(cell) for cell in row] == header.words:
        return None
    if not (left and right):
        raise InputError(f"the {'right' if left else 'left'} model's name is missing.")
    raise InputError(
        f"the winner is {label!r:.80}. It should be left, right or tie, or model_a, model_b or "
        "tie (bothbad)."
    )


def _by_usual_spelling(tally: _Tally, warn: Callable[[str], None]) -> _Tally:
    """Names with one identity are one model, under the most frequent of them."""
    uses: dict[str, float] = defaultdict(float)
    for (left, right, _), votes in tally.items():
        uses[left] += votes
        uses[right] += votes
    spellings = defaultdict(list)
    for name in sorted(uses, key=lambda name: (-uses[name], name)):
        spellings[identity(name)].append(name)
    usual: dict[str, str] = {}
    for chosen, *others in spellings.values():
        usual |= dict.fromkeys((chosen, *others), chosen)
        for other in others:
            warn(f"Counted {other!r:.80} as {chosen!r:.80}.")
    merged: _Tally = defaultdict(float)
    for (left, right, winner), votes in tally.items():
        merged[usual[left], usual[right], winner] += votes
    return merged
