"""The difference between two M-Eval scores, probe by probe."""

from statistics import fmean

from audition.gates.scores import Score
from audition.gates.topics import TOP_SCORE
from audition.judges.intervals import CHANCE, clustered_interval
from audition.schemas.views import Difference, Finding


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

    mean = fmean(gains)
    margin = clustered_interval(gains, clusters, CHANCE / tests)[1] - mean  # after Bonferroni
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
