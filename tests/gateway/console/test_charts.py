from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from audition.gateway.console import charts
from audition.gateway.console.details import timeline
from audition.registry.tables import StageRun
from audition.schemas.views import RatingAt

START = datetime(2030, 1, 1, tzinfo=UTC)
PERIODS = [SimpleNamespace(start=START + timedelta(hours=n)) for n in range(4)]


@given(st.lists(st.floats(-1e7, 1e7), min_size=1), st.sampled_from([0.001, 1]))
def test_a_scale_holds_its_values_with_few_ticks(values, least_step):
    scale = charts.Scale.around(values, least_step)
    assert 2 <= len(scale.ticks) <= 6
    assert all(0 <= scale.at(value) <= 100 for value in values)


def test_bars_stand_on_each_other():
    chart = charts.stacked(PERIODS, {"good": [3, 0, 0, 0], "bad": [1, 0, 0, 2]})
    good, bad = ([(bar.y, bar.height) for bar in series.bars] for series in chart.series)
    assert (good, bad) == ([(25, 75)], [(0, 25), (50, 50)])
    assert chart.times == ["00:00", "02:00", "04:00"]


def test_an_idle_period_is_a_gap_in_a_line():
    (series,) = charts.lines(PERIODS, {"p50": [1, 2, None, 4]}).series
    assert series.line == "M12.50,75.0 37.50,50.0M87.50,0.0"
    assert series.dots == "M87.50,0.0h0"


def test_a_long_history_is_thinned_and_keeps_its_newest_rating():
    history = [
        RatingAt(at=START + timedelta(minutes=n), rating=n, low=0, high=4000, battles=n)
        for n in range(4001)
    ]
    points = charts.rating(history).series[0].line.split()
    assert len(points) <= 200
    assert points[-1] == "100.00,0.0"
    assert charts.rating(history[:1]).series[0].line == "M0.00,100.0 100.00,100.0"


def test_a_timeline_keeps_overlaps_and_cuts_long_gaps():
    def stage(name, start, end=None, error=None):
        started, ended = (s if s is None else START + timedelta(seconds=s) for s in (start, end))
        return StageRun(name=name, started_at=started, ended_at=ended, tries=1, error=error)

    stages = [
        stage("a", 0, 100),
        stage("b", 50, 60, "no"),
        stage("c", 9000, 9005),
        stage("d", 9006),
    ]
    assert [(step.start, step.seconds, step.state) for step in timeline(stages, busy=False)] == [
        (0, 100, "done"),
        (50, 10, "failed"),
        (110, 5, "done"),
        (116, 0, "stopped"),
    ]
