"""How Audition, Chatbot Arena, compar:IA and Open WebUI each write down a vote."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from audition.errors import InputError
from audition.inputs.spelling import folded, plain_word

WANTED_COLUMNS = (
    "left, right and winner, or those of Chatbot Arena's, compar:IA's or Open WebUI's exports"
)
UNSEEN = re.compile(r"\x1b\[[0-9;]*m|\0")  # a terminal's colours, and padding

Vote = tuple[str, str, float]  # the left model, the right model and the left one's score

_EMPTY = ("", "null", "none", "nan", "na", "n/a", "<na>")  # as exports spell a missing value
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "vrai", "wahr"), 1.0),
    **dict.fromkeys(("false", "f", "no", "faux", "falsch"), 0.0),
}
_LEFT_SCORES = {
    **dict.fromkeys(("left", "modela", "abetter"), 1.0),
    **dict.fromkeys(("right", "modelb", "bbetter"), 0.0),
    **dict.fromkeys(("tie", "draw", "tiebothbad", "tieinconsistent", "bothbad", "bothgood"), 0.5),
}


class NoVote(Exception):
    """A row that an export holds besides its votes. The message describes such rows."""


@dataclass(frozen=True)
class VoteFormat:
    required: tuple[str, ...]
    optional: tuple[str, ...]
    votes: Callable[[Sequence[str]], Sequence[Vote]]  # from the cells of both, in that order
    is_export: bool = True  # another program's, so a gap is no slip that its user could mend

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


def format_of(headings: Collection[str]) -> VoteFormat | None:
    found = (each for each in _FORMATS if all(plain_word(c) in headings for c in each.required))
    return next(found, None)


@lru_cache(maxsize=2**15)
def identity(name: str) -> str:
    """What stays of a name whatever its letter case, its letters' width or a closing full stop."""
    return folded(tidy(UNSEEN.sub("", name))).removesuffix(".")


def tidy(cell: str) -> str:
    # Half an emoji is valid JSON, but cannot be printed.
    return unicodedata.normalize("NFC", " ".join(cell.split())).encode(errors="replace").decode()


@lru_cache(maxsize=1024)
def _word(cell: str) -> str:
    return plain_word(UNSEEN.sub("", cell))


@lru_cache(maxsize=256)
def _number(cell: str) -> float | None:
    """As a spreadsheet may show it. True and false are 1 and 0."""
    if (flag := _FLAGS.get(_word(cell))) is not None:
        return flag
    with suppress(ValueError):
        return float(identity(cell).lstrip("'").replace("\N{MINUS SIGN}", "-").replace(",", "."))
    return None


def is_false(cell: str) -> bool:
    return _number(cell) == 0


def _flag(cell: str, column: str) -> bool:
    if _number(cell) not in (0, 1) and _word(cell) not in _EMPTY:
        raise InputError(f"{column} is {tidy(cell)!r:.80}. It should be 1 or 0, or true or false.")
    return _number(cell) == 1


def _labelled(cells: Sequence[str]) -> Sequence[Vote]:
    left, right, label = cells[0], cells[1], cells[2]
    if (score := _LEFT_SCORES.get(_word(label))) is None:
        score = _named_score(left, right, label)
    if score is None:
        raise InputError(
            f"the winner is {tidy(label)!r:.80}. It should be left, right or tie, model_a, model_b "
            "or tie (bothbad), or the name of one of the two."
        )
    return ((left, right, score),)


def _named_score(left: str, right: str, name: str) -> float | None:
    """A model may itself be called A, so the names come before the sides' letters."""
    scores = {"a": 1.0, "b": 0.0, identity(right): 0.0, identity(left): 1.0}
    return scores.get(identity(name)) if name.strip() else None


def _labelled_or_blank(cells: Sequence[str]) -> Sequence[Vote]:
    if (word := _word(cells[2])) in _EMPTY or word == "idk":
        raise NoVote("with no winner")
    return _labelled(cells)


_ONE_HOT = {
    "winner_model_a": 1.0,
    "winner_model_b": 0.0,
    **dict.fromkeys(("winner_tie", "winner_tie (bothbad)", "winner_both_bad"), 0.5),
}


def _one_hot(cells: Sequence[str]) -> Sequence[Vote]:
    return ((cells[0], cells[1], _marked_score(tuple(cells[2 : 2 + len(_ONE_HOT)]))),)


@lru_cache(maxsize=256)
def _marked_score(marks: tuple[str, ...]) -> float:
    marked = zip(marks, _ONE_HOT.items(), strict=True)
    scores = {score for mark, (column, score) in marked if _flag(mark, column)}
    if len(scores) != 1:
        raise InputError(
            "exactly one of winner_model_a, winner_model_b and winner_tie should be 1."
        )
    return scores.pop()


def _chosen(cells: Sequence[str]) -> Sequence[Vote]:
    """As compar:IA itself reads them, a tie comes first."""
    left, right, chosen, equal = cells[:4]
    if _flag(equal, "both_equal"):
        return ((left, right, 0.5),)
    if identity(chosen) in _EMPTY:
        raise NoVote("with neither a chosen_model_name nor both_equal")
    if identity(chosen) not in (identity(left), identity(right)):
        raise NoVote("whose chosen_model_name is neither of the two models")
    return ((left, right, float(identity(chosen) == identity(left))),)


def _rated(cells: Sequence[str]) -> Sequence[Vote]:
    """As on Open WebUI's own leaderboard, a rating is a battle against each of the other models."""
    model, rating, siblings = cells[:3]
    if not (others := _siblings(siblings)):
        raise NoVote("that rate one reply, with no sibling to compare it with")
    if not model.strip():
        raise NoVote("with no model_id")
    score = _rating_score(rating)
    return [(model, other, score) for other in others]


def _rating_score(cell: str) -> float:
    if _word(cell) in _EMPTY:
        raise NoVote("with no rating")
    if (number := _number(cell)) is not None and number in (1, 0, -1):
        return (number + 1) / 2
    raise InputError(f"the rating is {tidy(cell)!r:.80}. It should be 1, 0 or -1.")


@lru_cache(maxsize=4096)
def _siblings(cell: str) -> tuple[str, ...]:
    """A list as JSON or Python writes it, or with semicolons as in Open WebUI's CSV."""
    if (cell := cell.strip()).lower() in _EMPTY:
        return ()
    if not cell.startswith("["):
        return tuple(filter(str.strip, cell.split(";")))
    with suppress(ValueError, RecursionError):
        names = json.loads(cell if '"' in cell else cell.replace("'", '"'))
        if all(isinstance(name, str | None) for name in names):
            return tuple(filter(None, names))
    raise InputError(f"sibling_model_ids is {cell!r:.80}. It should be a list of names.")


_PAIR, _NAMED_PAIR = ("model_a", "model_b"), ("model_a_name", "model_b_name")
_FORMATS = (
    VoteFormat(("left", "right", "winner"), (), _labelled, is_export=False),
    # Chatbot Arena. Its first releases say `win`, and the one for Kaggle has a column for each.
    VoteFormat((*_PAIR, "winner"), (), _labelled_or_blank),
    VoteFormat((*_PAIR, "win"), (), _labelled_or_blank),
    VoteFormat((*_PAIR, *list(_ONE_HOT)[:2]), tuple(_ONE_HOT)[2:], _one_hot),
    # compar:IA: its table of votes, and its later one with a row for each turn.
    VoteFormat((*_NAMED_PAIR, "chosen_model_name"), ("both_equal",), _chosen),
    VoteFormat((*_NAMED_PAIR, "winner"), (), _labelled_or_blank),
    VoteFormat((*_PAIR, "choice"), (), _labelled_or_blank),
    # Open WebUI: its JSON, where `meta` has a `model_id` too, and its CSV.
    VoteFormat(("data.model_id", "data.rating"), ("data.sibling_model_ids",), _rated),
    VoteFormat(("model_id", "rating", "sibling_model_ids"), (), _rated),
)
