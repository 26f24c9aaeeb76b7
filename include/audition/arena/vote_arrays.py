"""Votes as arrays, which is how millions of them are rated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from audition.schemas.standing import Winner

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

Tally = Mapping[tuple[str, str, Winner], float]
"""The weight of the votes for each left model, right model and winner."""


@dataclass(frozen=True)
class Votes:
    """Each array has a value for each vote."""

    names: list[str]  # sorted. `left` and `right` are places in it
    left: Indices
    right: Indices
    score: Floats  # the left model's: 1, 0.5 or 0
    weight: Floats
    cluster: Indices | None = None  # votes with one number go together, as one voter's do
    style: Floats | None = None  # a row for each count of `Style`, from `style_differences`

    @classmethod
    def of(
        cls,
        labels: Sequence[str],
        left: NDArray[Any],
        right: NDArray[Any],
        score: Floats,
        weight: Floats,
        cluster: Indices | None = None,
        style: Floats | None = None,
    ) -> Self:
        """`left` and `right` are places in `labels`, which may repeat a name or hold a spare."""
        used = np.zeros(len(labels), dtype=bool)
        used[left] = used[right] = True
        names = sorted({labels[place] for place in np.flatnonzero(used).tolist()})
        places = {name: place for place, name in enumerate(names)}
        moved = np.array([places.get(label, -1) for label in labels], dtype=np.intp)
        return cls(names, moved[left], moved[right], score, weight, cluster, style)

    @classmethod
    def of_tally(cls, tally: Tally) -> Self:
        scores = {winner: winner.left_score for winner in Winner}
        places = np.arange(2 * len(tally))
        return cls.of(
            [name for key in tally for name in key[:2]],
            places[::2],
            places[1::2],
            np.array([scores[winner] for _, _, winner in tally], dtype=float),
            np.array(list(tally.values()), dtype=float),
        )

    def standardized_style(self) -> Floats:
        """Each feature over its root mean square, or all 0 if the replies never differ in it.

        LMArena also takes the mean off. Where a model is mostly on one side, as in a file that
        was not shuffled, that would leave its usual advantage in its rating.
        """
        if self.style is None:
            raise ValueError("These votes have no style.")
        shares = self.weight / self.weight.sum()
        sizes = np.sqrt([row**2 @ shares for row in self.style])
        scaled: Floats = self.style / np.where(sizes > 1e-9, sizes, np.inf)[:, None]
        return scaled


def style_differences(counts: NDArray[Any]) -> Floats:
    """From a row for each vote: the left reply's `Style`, and then the right's.

    As in LMArena, each is the difference of the two counts over one more than their sum.
    """
    left, right = np.split(counts.T, 2)
    return np.ascontiguousarray((left - right) / (left + right + 1.0))
