"""Reading votes from a CSV file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from audition.errors import InputError
from audition.inputs.tables import plain_word, read_table
from audition.schemas.standing import Winner

MAX_MODELS = 5000  # the fit holds several square matrices

_MIN_WEIGHT = 1e-9  # any less is lost in the fit's rounding
_MAX_SPELLINGS = 4 * MAX_MODELS
_TOO_MANY = f"names over {MAX_MODELS} models, which is too many to rate."
_UNSEEN = re.compile(r"\x1b\[[0-9;]*m|\0")  # a terminal's colours, and padding
_LAYOUTS = (("left", "right", "winner"), ("model_a", "model_b", "winner"))
_WINNERS = {
    **dict.fromkeys(("left", "modela"), Winner.LEFT),
    **dict.fromkeys(("right", "modelb"), Winner.RIGHT),
    **dict.fromkeys(("tie", "tiebothbad", "bothbad"), Winner.TIE),
}

_Vote = tuple[str, str, Winner]
_Tally = dict[_Vote, float]


def read_votes(file: Path, warn: Callable[[str], None]) -> _Tally:
    tally = _by_usual_spelling(_count(file, warn), warn)
    if mirrored := [key for key in tally if key[0] == key[1]]:
        warn(f"Left out {sum(map(tally.pop, mirrored)):.10g} vote(s) between a model and itself.")
    if not tally:
        raise InputError(f"{file} has no votes between two models.")
    if len({name for key in tally for name in key[:2]}) > MAX_MODELS:
        raise InputError(f"{file} {_TOO_MANY}")
    return tally


def identity(name: str) -> str:
    """What stays of a name whatever its letter case, its letters' width or a closing full stop."""
    return unicodedata.normalize("NFKC", _tidy(_UNSEEN.sub("", name))).casefold().removesuffix(".")


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def _count(file: Path, warn: Callable[[str], None]) -> _Tally:
    # Millions of rows have few distinct spellings, so each is interpreted once.
    meanings: dict[tuple[str, ...], _Vote] = {}
    tally: _Tally = defaultdict(float)
    names: set[str] = set()
    for line, cells in read_table(file, "votes", _LAYOUTS, warn, optional=["vote_weight"]):
        try:
            if not (vote := meanings.get(cells[:3])):
                vote = meanings[cells[:3]] = _vote(*map(_tidy, cells[:3]))
                names.update(vote[:2])
                if len(names) > _MAX_SPELLINGS:
                    raise InputError(f"by here it {_TOO_MANY}")
            tally[vote] += _weight(cells[3])
        except InputError as error:
            raise InputError(f"{file}, line {line}: {error}") from None
    return tally


@lru_cache(maxsize=4096)
def _weight(cell: str) -> float:
    with suppress(ValueError):
        if _MIN_WEIGHT <= (weight := float(cell.strip().replace(",", ".") or 1)) <= 1:
            return weight
    raise InputError(f"the vote_weight is {cell!r:.80}. It should be above 0, and at most 1.")


def _vote(left: str, right: str, label: str) -> _Vote:
    if not (left and right):
        raise InputError(f"the {'right' if left else 'left'} model's name is missing.")
    if winner := _WINNERS.get(plain_word(label)):
        return left, right, winner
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
