"""The report's charts of intervals, which the stand-alone page and the console both draw."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from audition.report import wording
from audition.schemas.live import LiveModel, Measure
from audition.schemas.report import Contestant, Report, WinRate

_EVEN = 0.5


@dataclass(frozen=True)
class Whisker:
    name: str
    low: float
    value: float
    high: float
    text: str
    style: str  # better, worse or undecided
    basis: str = ""  # the figures that it is worked out from


@dataclass(frozen=True)
class IntervalChart:
    """A row for each, about a line at the value where it would be level with the baseline."""

    title: str
    rows: Sequence[Whisker]
    even: float
    label: Callable[[float], str]

    @cached_property
    def _reach(self) -> float:
        ends = (end for row in self.rows for end in (row.low, row.high))
        reach = max(abs(end - self.even) for end in ends) or 1
        power = 10.0 ** math.floor(math.log10(reach))
        steps = (power * step for step in (1, 2, 4, 5, 10))
        return next(step for step in steps if step >= reach - 1e-9 * power)

    @property
    def ticks(self) -> list[float]:
        return [self.even + step * self._reach for step in (-1, -0.5, 0, 0.5, 1)]

    def at(self, value: float) -> float:
        """In percent of the plot's width."""
        return round(50 + 50 * (value - self.even) / self._reach, 2)


def sections_of(report: Report) -> dict[str, list[IntervalChart]]:
    """By heading, those that have anything to show."""
    live = [each.live for each in report.contestants if each.live]
    found = {
        "Battles against the baseline": list(_battle_charts(report.contestants)),
        wording.LIVE_HEADING: list(live_charts(live, report.decided_by)),
    }
    return {heading: charts for heading, charts in found.items() if charts}


def _battle_charts(contestants: Sequence[Contestant]) -> Iterator[IntervalChart]:
    def whisker(each: Contestant, rate: WinRate, decides: bool) -> Whisker:
        style = "better" if rate.low > _EVEN else "worse" if rate.high < _EVEN else "undecided"
        ends, text = (rate.low, rate.value, rate.high), wording.rate_text(rate)
        basis = wording.counted(each.battles.count, "battle")
        return Whisker(each.submission_id, *ends, text, style if decides else "undecided", basis)

    rates = [whisker(c, c.win_rate, True) for c in contestants if c.win_rate]
    plain = [whisker(c, rate, False) for c in contestants if (rate := c.win_rate_without_style)]
    for title, rows in (
        ("Win rate", rates),
        ("With length and markdown taken out: plain 95% intervals, which decide nothing", plain),
    ):
        if rows:
            yield IntervalChart(title, rows, _EVEN, "{:.0%}".format)


def live_charts(models: Sequence[LiveModel], decided_by: Measure) -> Iterator[IntervalChart]:
    for measure, title in wording.MEASURES.items():
        rows = [
            Whisker(
                each.submission_id,
                *(found.low, found.difference, found.high),
                wording.difference_text(measure, found),
                found.finding,
                wording.against_text(measure, found),
            )
            for each in models
            if (found := each.measures.get(measure))
        ]
        if rows:
            title += f": {'more' if measure.more_is_better else 'less'} is better"
            title += ", and this can name a winner" * (measure is decided_by)
            yield IntervalChart(title, rows, 0, partial(wording.measure_text, measure, sign="+"))
