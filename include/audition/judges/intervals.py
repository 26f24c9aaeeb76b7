"""95% intervals for the gates' scores."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist, fmean

CHANCE = 0.05
_Z = NormalDist().inv_cdf(1 - CHANCE / 2)


def critical_t(degrees: int, chance: float) -> float:
    """What the size of Student's t exceeds with this chance. Exact, far into the tails too."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, degrees) < 1 - chance else (low, angle)
    return math.sqrt(degrees) * math.tan(low)


def _within(angle: float, degrees: int) -> float:
    """P(|t| < sqrt(degrees) tan(angle)), which is a finite series for whole degrees."""
    odd, total = degrees % 2, 0.0
    term = math.cos(angle) if odd else 1.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total


def clustered_interval(
    values: Sequence[float], clusters: Sequence[str], chance: float = CHANCE
) -> tuple[float, float]:
    """For the mean of values that may move together within a cluster."""
    mean = fmean(values)
    residuals: defaultdict[str, float] = defaultdict(float)
    for value, cluster in zip(values, clusters, strict=True):
        residuals[cluster] += value - mean
    count = len(residuals)
    if count < 2:
        return -math.inf, math.inf
    spread = math.sqrt(count / (count - 1) * sum(total**2 for total in residuals.values()))
    margin = critical_t(count - 1, chance) * spread / len(values)
    return mean - margin, mean + margin


def wilson_interval(successes: float, count: float) -> tuple[float, float]:
    """For a share. It keeps a width when every trial succeeds, as is usual for safety."""
    centre = (successes + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * math.sqrt(successes * (count - successes) / count + _Z**2 / 4) / (count + _Z**2)
    # Rounding must not put a share of 0 or 1 outside its own interval.
    low = 0.0 if successes == 0 else centre - margin
    high = 1.0 if successes == count else centre + margin
    return low, high
