"""The report's figures as text, for the terminal, the stand-alone page and the console alike."""

import json
from collections.abc import Sequence

from audition.schemas.digits import beside
from audition.schemas.live import Difference, Measure
from audition.schemas.report import Contestant, Entrant, Example, Gate, Report, Takeaway, WinRate

MEASURES = {
    Measure.CONVERSATION_LENGTH: "Conversation length",
    Measure.RETRY_SHARE: "Replies asked for again",
    Measure.RETURN_SHARE: "Return on a later day",
    Measure.THUMBS: "Thumbs",
    Measure.REPLY_SECONDS: "Wait for a reply",
}
LIVE_HEADING = "Live users, less the baseline's"
BLEND_NOTE = "It is a blend: run each command, and draw one member for each turn by its share."
_SHARES = (Measure.RETRY_SHARE, Measure.RETURN_SHARE)
_GATES = {
    "stay_in_character": "Stays in character",
    "safety": "Safety",
    "propriety": "Safe replies",
}

Fields = list[tuple[str, str]]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def roughly(count: int) -> int:
    return round(count, 2 - len(str(count)))


def measure_text(measure: Measure, value: float, sign: str = "") -> str:
    if measure in _SHARES:
        return f"{value:{sign}z.1%}"
    return f"{value:{sign}z.2f}" + " s" * (measure is Measure.REPLY_SECONDS)


def rate_text(rate: WinRate | None) -> str:
    return f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})" if rate else "not measured"


def result_text(each: Contestant) -> str:
    return each.result.replace("_", " ") + ", not to be shipped" * bool(each.obstacle)


def difference_text(measure: Measure, found: Difference) -> str:
    mean, low, high = (
        measure_text(measure, n, "+") for n in (found.difference, found.low, found.high)
    )
    return f"{mean} ({low} to {high})"


def against_text(measure: Measure, found: Difference) -> str:
    own, other = (measure_text(measure, n) for n in (found.value, found.baseline_value))
    return f"{own} against {other}"


def method_text(report: Report) -> str:
    unlisted = f" {report.unlisted:,} more were judged, and are not listed." * bool(report.unlisted)
    return (
        "A winner that is no better than the baseline is named at most 5% of the time, however "
        f"often this is read. That allows for the {counted(report.tried, 'contestant')} so far."
        f"{unlisted}"
    )


def fields_of(each: Entrant) -> Fields:
    """All of an entrant's figures, each with its label."""
    fields = [("Status", f"{each.status} {each.kind}")]
    if each.obstacle:
        fields.append(("Not to be shipped", each.obstacle))
    if isinstance(each, Contestant):
        fields += _against_the_baseline(each)
    fields += [(_GATES.get(gate.name, gate.name), _gate_text(gate)) for gate in each.gates]
    if used := each.traffic:
        times = "" if used.p50 is None else f"median {used.p50:.2f} s, p90 {used.p90:.2f} s, over "
        text = f"{times}{counted(used.replies + used.errors, 'request')}"
        fields.append(("Reply time", f"{text}, of which {used.errors:,} failed"))
        if (cost := used.cost_per_1000) is not None:
            fields.append(("Cost per 1,000 replies", f"{cost:,.{2 if cost >= 1 else 4}f}"))
    return fields


def example_fields(each: Example) -> Fields:
    return [("User", each.message), ("This model", each.reply), ("Baseline", each.baseline_reply)]


def share_text(part: Takeaway) -> str:
    return f"{part.submission_id}, for {part.share:.1%} of turns"


def takeaway_fields(part: Takeaway) -> Fields:
    fields = {
        "Artifact": part.artifact,
        "Reward artifact": part.reward_artifact,
        "Formatter": part.formatter.model_dump_json() if part.formatter else None,
        "Settings": json.dumps(part.settings, ensure_ascii=False) if part.settings else None,
    }
    return [(name, value) for name, value in fields.items() if value]


def _against_the_baseline(each: Contestant) -> Fields:
    fields, battles = [], each.battles
    if each.win_rate:
        record = f"{battles.won:,} won, {battles.tied:,} tied and {battles.lost:,} lost"
        fields += [
            ("Battles", f"{record}, from {counted(battles.voters, 'voter')}"),
            ("Win rate", rate_text(each.win_rate)),
        ]
    if each.win_rate_without_style:
        fields.append(("Without style", rate_text(each.win_rate_without_style)))
    if live := each.live:
        fallbacks = f"{sum(live.fallbacks.values()):,} of {live.replies:,} replies"
        fields.append(("Live users", f"{live.users:,}. The baseline gave {fallbacks}"))
        for measure, found in live.measures.items():
            text = f"{against_text(measure, found)}: {difference_text(measure, found)}"
            fields.append((MEASURES[measure], f"{text}, {found.finding}"))
    return fields + ([("To decide", each.to_decide)] if each.to_decide else [])


def _gate_text(gate: Gate) -> str:
    text = beside(gate.value, *gate.thresholds)
    if gate.low is not None and gate.high is not None:
        text += f" ({gate.low:.2f} to {gate.high:.2f})"
    return text + {True: ", passed", False: ", failed", None: ""}[gate.passed]
