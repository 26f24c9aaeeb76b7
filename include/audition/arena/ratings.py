"""Bradley-Terry ratings on the Elo scale, with a tie as half a win."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from audition.errors import InputError, PlatformError, suggest
from audition.schemas.standing import Winner

Tally = Mapping[tuple[str, str, Winner], float]
"""The weight of the votes for each left model, right model and winner."""

_Floats = NDArray[np.float64]

ELO_PER_LOG_ODDS = 400 / math.log(10)
_Z = NormalDist().inv_cdf(0.975)
_MAX_STEPS = 100
_FEW_BATTLES = 10


@dataclass(frozen=True)
class Rating:
    name: str
    rating: float
    low: float
    high: float
    battles: int
    # Models compare only within a group, which is those that battles link. The anchor's is 0.
    group: int


def expected_score(lead: float) -> float:
    """Of a model that is rated `lead` points above its opponent."""
    return 1 / (1 + math.exp(-lead / ELO_PER_LOG_ODDS))


def fit(tally: Tally, prior: float, level: float, anchor: str | None = None) -> list[Rating]:
    """Ratings with 95% intervals, the best first. The order of the votes plays no part.

    `anchor` stands at `level`, and intervals are of the distance from it. In a group without the
    anchor, the mean takes its place. `prior` draws each model to its group's mean about as hard
    as that many tied battles would.
    """
    names = sorted({name for left, right, _ in tally for name in (left, right)})
    if anchor is not None and anchor not in names:
        raise InputError(f"The anchor {anchor!r:.80} is in no vote.{suggest(anchor, names)}")
    if not names:
        return []
    wins, ties = _matrices(tally, names)
    scores = wins + ties / 2
    origin = None if anchor is None else names.index(anchor)
    groups = _groups(scores, origin)
    if not prior:
        _require_finite(scores, groups, names)

    together = groups[:, None] == groups
    mean_of_group = together / together.sum(axis=1)
    # Votes fix only differences. The second term holds each group's mean at zero.
    penalty = prior / 4 * np.eye(len(names)) + mean_of_group
    strengths = _maximize(scores, penalty)

    contrast = np.eye(len(names)) - mean_of_group
    if origin is not None:
        contrast[groups == 0] -= contrast[origin].copy()
    ratings = level + ELO_PER_LOG_ODDS * contrast @ strengths
    margins = _Z * ELO_PER_LOG_ODDS * _errors(wins, ties, strengths, penalty, contrast)
    battles = (scores + scores.T).sum(axis=1)
    found = [
        Rating(name, rating, rating - margin, rating + margin, round(count), group)
        for name, rating, margin, count, group in zip(
            names, ratings.tolist(), margins.tolist(), battles, groups.tolist(), strict=True
        )
    ]
    return sorted(found, key=lambda each: (each.group, -each.rating))


def _matrices(tally: Tally, names: list[str]) -> tuple[_Floats, _Floats]:
    """How often the row's model beat the column's, and how often they tied."""
    index = {name: position for position, name in enumerate(names)}
    counts = {winner: np.zeros((len(names), len(names))) for winner in Winner}
    for (left, right, winner), votes in tally.items():
        counts[winner][index[left], index[right]] = votes
    return counts[Winner.LEFT] + counts[Winner.RIGHT].T, counts[Winner.TIE] + counts[Winner.TIE].T


def _reachable(links: NDArray[np.bool_], start: int) -> NDArray[np.bool_]:
    reached = np.zeros(len(links), dtype=bool)
    newest = np.arange(len(links)) == start
    while newest.any():
        reached |= newest
        newest = links[newest].any(axis=0) & ~reached
    return reached


def _groups(scores: _Floats, origin: int | None) -> NDArray[np.int64]:
    """Numbered from the anchor's, and then from that of the model with the most battles."""
    battles = scores + scores.T
    met, groups = battles > 0, np.full(len(scores), -1)
    busiest = np.argsort(-battles.sum(axis=1), kind="stable").tolist()
    for model in busiest if origin is None else [origin, *busiest]:
        if groups[model] < 0:
            groups[_reachable(met, model)] = groups.max() + 1
    return groups


def _require_finite(scores: _Floats, groups: NDArray[np.int64], names: list[str]) -> None:
    """Ford's condition: however a group is split in two, each part has scored off the other."""
    for first in np.unique(groups, return_index=True)[1]:
        members = groups == groups[first]
        for links in (scores > 0, scores.T > 0):
            reached = _reachable(links, first)
            if (members != reached).any():
                part = min(reached, members & ~reached, key=np.count_nonzero)
                listed = ", ".join(np.array(names)[part][:5])
                raise InputError(
                    f"Without a prior, these have no finite rating, as they won or lost every "
                    f"battle with the rest: {listed:.400}. Use a prior above 0."
                )


def _chances(strengths: _Floats) -> _Floats:
    """That the row's model beats the column's."""
    chances: _Floats = (1 + np.tanh((strengths[:, None] - strengths) / 2)) / 2
    return chances


def _laplacian(weights: _Floats) -> _Floats:
    laplacian: _Floats = np.diag(weights.sum(axis=1)) - weights
    return laplacian


def _maximize(scores: _Floats, penalty: _Floats) -> _Floats:
    """Newton's method. A long step is halved until it gains, as lopsided votes overshoot."""
    battles = scores + scores.T
    winners, losers = np.nonzero(scores)

    def loss(at: _Floats) -> float:
        surprise = np.logaddexp(0, at[losers] - at[winners])
        return float(scores[winners, losers] @ surprise + at @ penalty @ at / 2)

    strengths = np.zeros(len(scores))
    for _ in range(_MAX_STEPS):
        chances = _chances(strengths)
        gradient = (scores - battles * chances).sum(axis=1) - penalty @ strengths
        step = np.linalg.solve(_laplacian(battles * chances * chances.T) + penalty, gradient)
        while np.abs(step).max() > 0.1 and loss(strengths + step) > loss(strengths):
            step /= 2
        strengths += step
        if np.abs(step).max() < 1e-7:
            return strengths
    raise PlatformError(f"The ratings did not settle in {_MAX_STEPS} steps.")


def _errors(
    wins: _Floats, ties: _Floats, strengths: _Floats, penalty: _Floats, contrast: _Floats
) -> _Floats:
    """Sandwich standard errors of the contrasts. Ties make these smaller than the model's own."""
    chances, battles = _chances(strengths), wins + wins.T + ties
    expected = battles * chances * chances.T
    observed = wins * chances.T**2 + wins.T * chances**2 + ties * (chances - 0.5) ** 2
    # A few wins, or a few ties, show no spread at all. There, the model's own variance stands in.
    totals = battles.sum(axis=1)
    doubt = _FEW_BATTLES / (_FEW_BATTLES + np.minimum.outer(totals, totals))
    meat = _laplacian(doubt * expected + (1 - doubt) * observed) + penalty
    influence = np.linalg.solve(_laplacian(expected) + penalty, contrast.T)
    errors: _Floats = np.sqrt((influence * (meat @ influence)).sum(axis=0))
    return errors
