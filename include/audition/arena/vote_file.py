"""Reading votes from a file: CSV, JSON or JSON Lines, in any of the `vote_formats`."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from audition.arena.vote_arrays import Floats, Votes, style_differences
from audition.arena.vote_formats import WANTED_COLUMNS, NoVote, format_of, identity, is_false, tidy
from audition.arena.vote_styles import WANTED_REPLIES, counts_for, style_source
from audition.errors import InputError, suggest
from audition.inputs.json_table import JsonTable
from audition.inputs.spelling import plain_word
from audition.inputs.tables import Table, open_table
from audition.schemas.style import Style

MAX_MODELS = 10_000  # the intervals take two square matrices

_MIN_WEIGHT = 1e-9  # any less is lost in the fit's rounding
_MAX_SPELLINGS = 2 * MAX_MODELS
_TOO_MANY = f"names over {MAX_MODELS} models, which is too many to rate."
# What the exports call the column `voter`.
_VOTER = ("judge", "judge_hash", "user_id", "visitor_id", "session_hash", "evaluation_session_id")


def read_votes(
    file: Path, warn: Callable[[str], None], *, style: bool = False, cluster_by: str | None = None
) -> Votes:
    if cluster_by is not None and not plain_word(cluster_by):
        raise InputError("Name the column to cluster by, such as the voter's.")
    with open_table(file, "votes", lambda h: bool(format_of(h)), WANTED_COLUMNS, warn) as table:
        read = _Columns(file, table, style, cluster_by)
        read.fill(warn)

    left, right, weight = np.asarray(read.left), np.asarray(read.right), np.asarray(read.weight)
    spellings = list(read.models.places)
    uses = sum(np.bincount(side, weight, len(spellings)) for side in (left, right))
    labels = _usual_spellings(spellings, np.asarray(uses), warn)
    model = np.unique(np.array(labels, dtype=object), return_inverse=True)[1]
    kept = model[left] != model[right]
    if not kept.all():
        warn(f"Left out {weight[~kept].sum():.10g} vote(s) between a model and itself.")
    if not kept.any():
        raise InputError(f"{file} has no votes between two models.")
    by_vote = np.asarray(read.counts).reshape(-1, 2 * len(Style._fields))
    votes = Votes.of(
        labels,
        left[kept],
        right[kept],
        np.asarray(read.score)[kept],
        weight[kept],
        np.asarray(read.cluster, dtype=np.intp)[kept] if cluster_by else None,
        style_differences(by_vote[kept]) if style else None,
    )
    if len(votes.names) > MAX_MODELS:
        raise InputError(f"{file} {_TOO_MANY}")
    return votes


class _Columns:
    """A table's votes, as arrays that have a few bytes for each."""

    def __init__(self, file: Path, table: Table, style: bool, cluster_by: str | None) -> None:
        vote_format = format_of(table.headings)
        assert vote_format  # the table was opened by it
        self._file, self._table, self._format = file, table, vote_format
        self._style = style_source(table.headings) if style else None
        if style and not self._style:
            raise InputError(f"{file} has no replies. --style reads {WANTED_REPLIES}.")
        self._clusters = None
        if cluster_by:
            column = _cluster_column(file, table.headings, cluster_by)
            self._clusters = _Clusters(column, allows_blanks=vote_format.is_export)
        # Millions of rows have few distinct spellings, so each is interpreted once.
        self.models = _Spellings()
        self.left, self.right, self.cluster, self.counts = (array("i") for _ in range(4))
        self.score, self.weight = array("d"), array("d")

    def fill(self, warn: Callable[[str], None]) -> None:
        style, clusters, models, votes_in = (
            self._style,
            self._clusters,
            self.models,
            self._format.votes,
        )
        replies = style.columns if style else ()
        last = (*([clusters.column] if clusters is not None else ()), "anony", "vote_weight")
        columns = (*self._format.columns, *replies, *last)
        of_replies = slice(len(self._format.columns), -len(last))
        left_out: Counter[str] = Counter()
        unblinded = 0
        for row, (line, cells) in enumerate(self._table.cells(columns, replies), start=1):
            try:
                votes = votes_in(cells)
                if style:
                    self.counts.extend(counts_for(style, cells[of_replies], len(votes)))
                for left, right, score in votes:
                    self.left.append(models[left])
                    self.right.append(models[right])
                    self.score.append(score)
                    self.weight.append(_weight(cells[-1]))
                    if clusters is not None:
                        self.cluster.append(clusters[cells[-3]])
                unblinded += cells[-2] != "" and is_false(cells[-2])
            except _BlankName:
                side = "right" if len(self.left) > len(self.right) else "left"
                raise self._at(line, row, f"the {side} model's name is missing.") from None
            except NoVote as reason:
                left_out[str(reason)] += 1
            except InputError as error:
                raise self._at(line, row, str(error)) from None
        self._report(left_out, unblinded, warn)

    def _at(self, line: int, row: int, problem: str) -> InputError:
        # A list of JSON may be all on one line.
        which = f" (row {row})" * (isinstance(self._table, JsonTable) and row != line)
        return InputError(f"{self._file}, line {line}{which}: {problem}")

    def _report(self, left_out: Counter[str], unblinded: int, warn: Callable[[str], None]) -> None:
        for reason, count in sorted(left_out.items()):
            warn(f"Left out {count} row(s) {reason}.")
        if unblinded:
            warn(
                f"Counted {unblinded} vote(s) whose voter saw the models' names (anony is false). "
                "Chatbot Arena's own leaderboard leaves those out."
            )
        if self._clusters is not None and (blanks := self._clusters.blanks):
            column = self._clusters.column
            warn(f"{blanks} vote(s) have no {column}, so each is a cluster of its own.")


def _cluster_column(file: Path, headings: Collection[str], asked: str) -> str:
    for column in (asked, *(_VOTER if plain_word(asked) == "voter" else ())):
        if plain_word(column) in headings:
            return column
    hint = suggest(plain_word(asked), headings)
    raise InputError(f"{file} has no column {asked!r:.80} to cluster by.{hint}")


class _BlankName(Exception):
    pass


class _Spellings(dict[str, int]):
    """For each cell, the place of its tidied text in `places`."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}

    def __missing__(self, cell: str) -> int:
        if not (name := tidy(cell)):
            raise _BlankName
        self[cell] = self.places.setdefault(name, len(self.places))
        if len(self.places) > _MAX_SPELLINGS:
            raise InputError(f"by here it {_TOO_MANY}")
        return self[cell]


class _Clusters(dict[str, int]):
    """A number for each cell, which is the same however the cell is spelt."""

    def __init__(self, column: str, *, allows_blanks: bool) -> None:
        self.column, self._allows_blanks = column, allows_blanks
        self.blanks = self._count = 0

    def __missing__(self, cell: str) -> int:
        if cell.strip():
            number = self[cell] = self.setdefault(identity(cell), self._count)
        elif self._allows_blanks:
            number, self.blanks = self._count, self.blanks + 1
        else:
            raise InputError(f"its {self.column!r:.80} is blank, so it is in no cluster.")
        self._count += number == self._count
        return number


@lru_cache(maxsize=4096)
def _weight(cell: str) -> float:
    with suppress(ValueError):
        if _MIN_WEIGHT <= (weight := float(cell.strip().replace(",", ".") or 1)) <= 1:
            return weight
    raise InputError(f"the vote_weight is {cell!r:.80}. It should be above 0, and at most 1.")


def _usual_spellings(names: list[str], uses: Floats, warn: Callable[[str], None]) -> list[str]:
    """Names with one identity are one model, under the most frequent of them."""
    spellings = defaultdict(list)
    for _, name in sorted(zip((-uses).tolist(), names, strict=True)):
        spellings[identity(name)].append(name)
    usual: dict[str, str] = {}
    for chosen, *others in spellings.values():
        usual |= dict.fromkeys((chosen, *others), chosen)
        for other in others:
            warn(f"Counted {other!r:.80} as {chosen!r:.80}.")
    return [usual[name] for name in names]
