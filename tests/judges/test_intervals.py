import math

import pytest

from audition.judges.intervals import clustered_interval, critical_t, wilson_interval


@pytest.mark.parametrize(
    ("degrees", "chance", "tabled"),
    [(1, 0.05, 12.706), (2, 0.01, 9.925), (5, 0.05, 2.571), (24, 0.001, 3.745), (99, 0.05, 1.984)],
)
def test_critical_values_are_those_of_the_tables(degrees, chance, tabled):
    assert critical_t(degrees, chance) == pytest.approx(tabled, abs=0.001)


def test_clusters_of_one_give_the_ordinary_t_interval():
    # Mean 3.5 and standard error 0.7638, on 5 degrees of freedom.
    interval = clustered_interval([1, 2, 3, 4, 5, 6], "abcdef")
    assert interval == pytest.approx((1.537, 5.463), abs=0.01)


def test_copies_within_a_cluster_add_no_confidence():
    values, clusters = [1, 2, 3, 4, 5, 6], "abcdef"
    once = clustered_interval(values, clusters)
    assert clustered_interval(values * 4, clusters * 4) == pytest.approx(once)


def test_one_cluster_says_nothing_about_the_spread():
    assert clustered_interval([1, 2], "aa") == (-math.inf, math.inf)


@pytest.mark.parametrize(
    ("successes", "count", "expected"),
    [(5, 10, (0.2366, 0.7634)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1))],
)
def test_wilson_interval_matches_known_values(successes, count, expected):
    assert wilson_interval(successes, count) == pytest.approx(expected, abs=1e-4)
