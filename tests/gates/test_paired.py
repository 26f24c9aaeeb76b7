"""The paired difference, against Student's tables and simulation."""

import random
from itertools import combinations

import pytest

from audition.gates.paired import difference
from tests.support.arena import score_of


def test_it_pairs_what_both_have_and_clusters_by_persona():
    # The personas' gains are 1, 2 and 3. The fourth has an unscored reply on each side.
    short = score_of([0, 9, 1, 5, 2, 7, None, 0])
    long = score_of([1, 10, 3, 7, 5, 10, 10, None, 0, 0])
    found = difference("a", short, "b", long, 1)
    assert (found.probes, found.personas, found.mean) == (6, 3, 2)
    margin = 4.303 / 3**0.5
    assert (found.low, found.high) == pytest.approx((2 - margin, 2 + margin), abs=0.001)
    assert found.summary == "b and a cannot be told apart."


def test_pairing_finds_a_small_steady_gain_that_the_means_hide():
    marks = [0, 9, 3, 8, 1, 7, 2, 9]
    a = score_of(marks, per_persona=1)
    b = score_of([mark + 0.4 + 0.2 * (mark % 2) for mark in marks], per_persona=1)
    assert difference("a", a, "b", b, 1).summary == "b stays in character better than a."
    assert difference("b", b, "a", a, 1).finding == "worse"
    assert difference("a", a, "twin", a, 1).finding == "undecided"


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        (None, None, "neither has an M-Eval score"),
        (None, score_of([1]), "a has no M-Eval score"),
        (score_of([1]), None, "b has no M-Eval score"),
        (score_of([1] * 4, "seed-0"), score_of([9] * 4, "seed-1"), "(seed-1, against seed-0)"),
        (score_of([1, 1]), score_of([9, 9, 9]), "two personas or more"),
    ],
)
def test_what_cannot_be_compared_has_a_cause_and_no_figures(a, b, cause):
    found = difference("a", a, "b", b, 1)
    assert (found.finding, found.mean) == ("incomparable", None)
    assert cause in found.summary


def test_among_equal_variants_few_comparisons_name_any_winner():
    chance, trials, wrong = random.Random(0), 200, {1: 0, 6: 0}

    def variant():
        knacks = [chance.uniform(2, 8) for _ in range(8)]  # a model's own, with each persona
        return score_of([knack + chance.uniform(-2, 2) for knack in knacks for _ in range(2)])

    for _ in range(trials):
        pairs = list(combinations([variant() for _ in range(4)], 2))
        for tests in wrong:
            found = {difference("a", a, "b", b, tests).finding for a, b in pairs}
            wrong[tests] += found != {"undecided"}
    assert wrong[6] / trials < 0.08
    assert wrong[1] / trials > 0.12, "which is what the correction is for"
