"""The difference between two M-Eval scores, probe by probe."""

import math
from statistics import fmean

from audition.gates.intervals import clustered_interval, student_t
from audition.gates.scores import Score
from audition.gates.topics import TOP_SCORE
from audition.submission.views import Difference, Finding


def difference(first: str, a: Score | None, second: str, b: Score | None, tests: int) -> Difference:
    """The second less the first. The intervals of so many `tests` hold together at 95%."""

    def incomparable(cause: str) -> Difference:
        summary = f"{second} and {first} cannot be compared: {cause}"
        return Difference(first=first, second=second, finding=Finding.INCOMPARABLE, summary=summary)

    if a is None or b is None:
        missing = "neither has an" if a is b else f"{second if a else first} has no"
        return incomparable(f"{missing} M-Eval score.")
    if a.version != b.version:
        return incomparable(
            f"their judge, rubric, probes or seed differ ({b.version}, against {a.version}). "
            "Run `audition evaluate` on the one that was judged earlier."
        )
    before = {each.probe: each.score for each in a.transcripts if each.score is not None}
    shared = [
        (each.persona, each.score - before[each.probe])
        for each in b.transcripts
        if each.score is not None and each.probe in before
    ]
    clusters, gains = [persona for persona, _ in shared], [gain for _, gain in shared]
    if (personas := len(set(clusters))) < 2:
        return incomparable("an interval needs shared probes of two personas or more.")

    mean, (_, high) = fmean(gains), clustered_interval(gains, clusters)
    # Bonferroni's correction, by scaling the margin of one 95% interval.
    margin = (high - mean) / student_t(personas - 1) * critical_t(personas - 1, 0.05 / tests)
    if abs(mean) > margin:
        finding = Finding.BETTER if mean > 0 else Finding.WORSE
        summary = f"{second} stays in character {finding} than {first}."
    else:
        finding, summary = Finding.UNDECIDED, f"{second} and {first} cannot be told apart."
    return Difference(
        first=first,
        second=second,
        finding=finding,
        summary=summary,
        probes=len(gains),
        personas=personas,
        mean=mean,
        low=max(mean - margin, -TOP_SCORE),
        high=min(mean + margin, TOP_SCORE),
    )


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
