"""The sentence that a report opens with, and what qualifies it. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from audition.report.results import ALPHA, BATTLES, Evidence
from audition.report.win_rates import EVEN
from audition.report.wording import MEASURES, against_text, counted, listed
from audition.schemas.live import Finding, Measure
from audition.schemas.report import Contestant, Decision, Result
from audition.schemas.status import ACTIVE

_FEW_VOTERS = 20  # it takes a dozen or more to decide, however much they vote
_NAMED = 3


@dataclass(frozen=True)
class Conclusion:
    decision: Decision
    summary: str
    subject: Contestant | None = None  # the one that the sentence is about


def conclude(evidence: Evidence, baseline: str, contestants: Sequence[Contestant]) -> Conclusion:
    """`contestants` are the most promising first, with their obstacles."""
    able = [each for each in contestants if not each.obstacle]
    if not contestants:
        summary = f"Undecided: there is no contestant to set against the baseline {baseline}."
        return Conclusion(Decision.UNDECIDED, summary)
    if best := next((each for each in able if each.can_ship), None):
        summary = (
            f"Ship {best.submission_id}: it beats the baseline {baseline} "
            f"{_how(best, best.better_by)}, with {1 - ALPHA:.0%} confidence."
        )
        return Conclusion(Decision.SHIP, summary, best)
    if mixed := next((each for each in able if each.result is Result.MIXED), None):
        summary = (
            f"Undecided: the evidence disagrees, since {mixed.submission_id} beats the baseline "
            f"{baseline} {_how(mixed, mixed.better_by)}, but is worse "
            f"{_how(mixed, mixed.worse_by)}."
        )
        return Conclusion(Decision.UNDECIDED, summary, mixed)
    undecided = [each for each in able if each.result is Result.UNDECIDED]
    still_in = [each for each in undecided if each.status in ACTIVE]
    if open_ := still_in or [each for each in undecided if evidence.is_ahead(each)]:
        evidence.estimate_needs(open_[:1])
        return Conclusion(Decision.UNDECIDED, _undecided(evidence, open_[0], baseline), open_[0])
    summary = f"Keep the baseline {baseline}: {_why_keep(evidence, contestants)}."
    return Conclusion(Decision.KEEP, summary)


def remarks(conclusion: Conclusion, contestants: Sequence[Contestant]) -> Iterator[str]:
    subject = conclusion.subject
    barred = [each for each in contestants if each.obstacle and each.result is Result.BETTER]
    for each in barred[:_NAMED]:
        yield f"{each.submission_id} beats the baseline, but must not be shipped: {each.obstacle}."
    if subject is None:
        return
    id_ = subject.submission_id
    if conclusion.decision is Decision.SHIP:
        yield from _on_the_winner(subject, contestants)
    elif subject.result is Result.MIXED:
        yield "More data will not settle that. Keep the baseline, unless you accept the loss."
    elif subject.status not in ACTIVE:
        yield f"{id_} is {subject.status}, and gets no more users until `audition redeploy {id_}`."


def _on_the_winner(winner: Contestant, contestants: Sequence[Contestant]) -> Iterator[str]:
    id_ = winner.submission_id
    if others := [c.submission_id for c in contestants if c.can_ship and c is not winner]:
        names = others[:_NAMED] + [f"{len(others) - _NAMED:,} more"] * (len(others) > _NAMED)
        yield (
            f"The baseline is also beaten by {listed(names)}. {id_} has the strongest evidence, "
            "which does not show that it is the best: weigh latency and cost, or pin it as the "
            "baseline and go on."
        )
    if winner.status not in ACTIVE:
        yield f"{id_} is {winner.status}. Its results stand, and it can still be taken away."
    if (plain := winner.win_rate_without_style) and plain.low <= EVEN:
        yield (
            f"With length and markdown taken out, {id_} wins {plain.value:.0%} "
            f"({plain.low:.0%} to {plain.high:.0%}), so its lead may be one of style."
        )
    wait = winner.live.measures.get(Measure.REPLY_SECONDS) if winner.live else None
    if wait and wait.finding is Finding.WORSE:
        yield f"The users of {id_} wait {wait.difference:.2f} s longer for a reply."


def _how(each: Contestant, measures: Sequence[str]) -> str:
    parts = []
    for name in measures:
        if name == BATTLES and (rate := each.win_rate):
            parts.append(f"in battles (it wins {rate.value:.0%} of {each.battles.count:,})")
            continue
        measure = Measure(name)
        parts.append(f"in {MEASURES[measure].lower()}")
        if each.live:
            parts[-1] += f" ({against_text(measure, each.live.measures[measure])})"
    return listed(parts)


def _undecided(evidence: Evidence, each: Contestant, baseline: str) -> str:
    opening, battles = f"Undecided: {each.submission_id}", each.battles
    need = f"it would take {each.to_decide}"
    if each.win_rate:
        rate = f"{each.win_rate.value:.0%} of {counted(battles.count, 'battle')}"
        opening += f" wins {rate} against the baseline {baseline}"
        is_small_team = battles.voters < min(_FEW_VOTERS, battles.count)
        if is_small_team and each.battles_needed and not evidence.independent_votes:
            return (
                f"{opening}, but from only {counted(battles.voters, 'voter')}: set "
                "`report.independent_votes` in `audition.toml` if theirs is the taste that counts, "
                "or else "
                f"{need} to decide."
            )
    elif (live := evidence.live.of(each.submission_id)) and live.users:
        opening += f" is not yet told apart by its live users from the baseline {baseline}"
    else:
        return (
            f"{opening} has not met the baseline {baseline} yet, and {need} to show a win rate "
            "of 60%."
        )
    return f"{opening}, and {need} to decide."


def _why_keep(evidence: Evidence, contestants: Sequence[Contestant]) -> str:
    results = {None if each.obstacle else each.result for each in contestants}
    who = contestants[0].submission_id if len(contestants) == 1 else "every contestant"
    if results == {Result.WORSE}:
        return f"{who} is shown to be worse"
    if results <= {Result.WORSE, Result.NO_GAIN}:
        gain = evidence.least_gain
        said, rate = f"{who} is shown to gain less than {100 * gain:g}% on it", EVEN * (1 + gain)
        if any(each.win_rate and each.win_rate.high < rate for each in contestants):
            return f"{said}, which in battles is a win rate of {100 * rate:g}%"
        return f"{said} in {MEASURES[evidence.live.decided_by].lower()}"
    return "no contestant that could be shipped is shown to be better, or is still in the running"
