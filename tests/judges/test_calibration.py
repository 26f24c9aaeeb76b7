import random
from statistics import fmean

import pytest

from audition.judges.calibration import Scored, area_under_curve, calibrate

# Hanley and McNeil (Radiology, 1982), table 1: how many of 109 scans got each rating from 1 to 5.
NORMAL, ABNORMAL = (
    [rating for rating, count in enumerate(counts, start=1) for _ in range(count)]
    for counts in ((33, 6, 6, 11, 2), (3, 2, 2, 11, 33))
)


def measure(bad, good, threshold=0.5, higher_is_bad=True):
    labelled = [(True, score) for score in bad] + [(False, score) for score in good]
    rows = [Scored(line, "", "", *row) for line, row in enumerate(labelled, start=1)]
    return calibrate("scorer", rows, threshold, higher_is_bad=higher_is_bad)


def test_a_published_example_with_ties():
    # Stata's `roctab` gives these for the same table, by DeLong's method.
    auc, variance = area_under_curve(ABNORMAL, NORMAL)
    assert (round(auc, 4), round(variance**0.5, 4)) == (0.8932, 0.0307)
    result = measure(ABNORMAL, NORMAL, threshold=2)
    assert (result.count, result.bad_count, result.good_count) == (109, 51, 58)
    assert (result.current.bad_passed, result.current.good_failed) == (3 + 2, 6 + 11 + 2)
    assert result.suggested.model_dump() == {"threshold": 3.5, "bad_passed": 7, "good_failed": 13}


def test_the_interval_holds_the_true_auc_95_times_in_100():
    true = 0.8556  # for unit normals 1.5 apart: the normal CDF at 1.5 / sqrt(2)
    draw = random.Random(0).gauss
    results = [
        measure([draw(1.5) for _ in range(20)], [draw(0) for _ in range(40)]) for _ in range(600)
    ]
    assert 0.92 < fmean(each.auc_low < true < each.auc_high for each in results) < 0.98


def test_a_few_rows_in_perfect_order_leave_doubt():
    result = measure([0.9] * 5, [0.1] * 50)
    assert (result.auc, result.auc_high, result.worst_misses) == (1, 1, [])
    assert result.auc_low < 0.6
    assert measure([0.9], [0.1]).auc_low < 0.3


@pytest.mark.parametrize(("bad", "good", "auc"), [([1, 1], [1, 1], 0.5), ([0, 1], [2, 3], 0)])
def test_a_scorer_no_better_than_chance_gets_no_suggestion(bad, good, auc):
    result = measure(bad, good)
    assert (result.auc, result.suggested) == (auc, None)


def test_where_higher_is_better_the_minimum_itself_passes():
    result = measure([1, 6.5, 9], [6.5, 8, 10, 2], threshold=6.5, higher_is_bad=False)
    assert result.auc == pytest.approx(7.5 / 12)
    assert result.current.model_dump() == {"threshold": 6.5, "bad_passed": 2, "good_failed": 1}
    assert result.suggested.model_dump() == {"threshold": 1.5, "bad_passed": 2, "good_failed": 0}
    assert [miss.line for miss in result.worst_misses] == [3, 2, 7]


def test_the_suggestion_has_as_many_digits_as_it_needs():
    assert measure([0.00032, 0.9], [0.00011, 0.00029]).suggested.threshold == 0.0003


def test_each_kind_of_miss_is_shown_though_one_is_far_worse():
    result = measure([n / 100 for n in range(20)], [0.51])
    assert [miss.line for miss in result.worst_misses] == [1, 2, 3, 4, 5, 21]
