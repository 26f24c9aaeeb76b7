import csv
import math
import random
from collections import Counter

import numpy as np
import pytest

from audition.arena.ratings import expected_score, fit
from audition.arena.vote_file import read_votes
from audition.errors import InputError
from audition.schemas.standing import Winner
from audition.settings.arena import Arena

LEFT, RIGHT, TIE = Winner
PRIOR = Arena().prior


def by_name(tally, prior=PRIOR, anchor=None):
    return {each.name: each for each in fit(tally, prior, 1114, anchor)}


@pytest.mark.parametrize("order", ["as published", "reversed", "shuffled"])
def test_llmfao_is_reproduced_in_any_order(test_data, tmp_path, order):
    header, *votes = (test_data / "llmfao-votes.csv").read_text().splitlines()
    if order == "reversed":
        votes.reverse()
    elif order == "shuffled":
        random.Random(0).shuffle(votes)
    (tmp_path / "votes.csv").write_text("\n".join([header, *votes]))
    ratings = by_name(read_votes(tmp_path / "votes.csv", pytest.fail), prior=0)
    strengths = {name: 10 ** (each.rating / 400) for name, each in ratings.items()}
    with (test_data / "llmfao-strengths.csv").open() as file:
        published = {row["name"]: float(row["strength"]) for row in csv.DictReader(file)}
    total = sum(strengths.values())
    assert {name: s / total for name, s in strengths.items()} == pytest.approx(published, rel=1e-6)


def test_the_prior_hardly_moves_llmfao(test_data):
    tally = read_votes(test_data / "llmfao-votes.csv", pytest.fail)
    plain, drawn = by_name(tally, prior=0), by_name(tally)
    moves = [abs(drawn[name].rating - r.rating) for name, r in plain.items() if r.battles >= 1000]
    assert moves
    assert 0 < max(moves) < 1


@pytest.mark.parametrize("wins", [500, 563, 800, 970])
def test_the_prior_hardly_moves_a_model_with_1000_battles(wins):
    ratings = by_name({("a", "b", LEFT): wins, ("a", "b", RIGHT): 1000 - wins}, anchor="b")
    exact = 1114 + 400 * math.log10(wins / (1000 - wins))
    assert ratings["a"].rating == pytest.approx(exact, abs=1)


def test_two_models_have_the_closed_form():
    tally = {("a", "b", LEFT): 6000, ("b", "a", LEFT): 2000, ("a", "b", TIE): 2000}
    a, b = fit(tally, 0, 1114, "b")
    assert (b.rating, b.low, b.high, b.battles) == (1114, 1114, 1114, 10_000)
    assert a.rating == pytest.approx(1114 + 400 * math.log10(0.7 / 0.3))
    # The delta method, on a mean score of 0.7 whose variance is 0.16.
    margin = 1.96 * 400 / math.log(10) * math.sqrt(0.16 / 10_000) / (0.7 * 0.3)
    assert a.high - a.rating == a.rating - a.low == pytest.approx(margin, rel=0.002)


@pytest.mark.parametrize("battles", [10, 300])
def test_intervals_cover_the_truth(battles):
    truth = {"a": 1114, "b": 1000, "c": 1150, "d": 1250}
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        tally = Counter()
        for left, right in ("ab", "bc", "cd", "ac"):
            score = expected_score(truth[left] - truth[right])
            counts = rng.multinomial(battles, [score - 0.15, 0.85 - score, 0.3])
            tally |= {(left, right, winner): n for winner, n in zip(Winner, counts, strict=True)}
        covered += [
            r.low <= truth[r.name] <= r.high for r in fit(tally, PRIOR, 1114, "a") if r.name != "a"
        ]
    assert 0.93 <= np.mean(covered) <= 0.975


@pytest.mark.parametrize("winner", [LEFT, TIE])
def test_a_newcomer_with_three_like_results_is_finite_and_uncertain(winner):
    tally = {("a", "b", LEFT): 500, ("a", "b", RIGHT): 500, ("new", "a", winner): 3}
    new = by_name(tally, anchor="a")["new"]
    assert new.rating < 2000
    assert new.low < 1114 - 100 < 1114 + 100 < new.high


def test_a_long_chain_of_routs_settles():
    tally = {(f"m{n:02}", f"m{n + 1:02}", LEFT): 1_000_000 for n in range(30)}
    assert list(by_name(tally)) == [f"m{n:02}" for n in range(31)]


def test_groups_that_never_met_are_told_apart():
    tally = {("a", "b", LEFT): 2, ("a", "b", RIGHT): 1, ("c", "d", TIE): 90}
    ratings = by_name(tally, prior=0, anchor="b")
    assert {name: each.group for name, each in ratings.items()} == {"a": 0, "b": 0, "c": 1, "d": 1}
    assert ratings["a"].rating == pytest.approx(1114 + 400 * math.log10(2))
    assert by_name(tally)["c"].group == 0


@pytest.mark.parametrize("winner", [LEFT, RIGHT])
def test_without_a_prior_an_infinite_rating_is_refused(winner):
    with pytest.raises(InputError, match="battle with the rest: new"):
        by_name({("a", "b", TIE): 5, ("new", "b", winner): 3}, prior=0)


def test_an_unknown_anchor_is_refused():
    with pytest.raises(InputError, match="Did you mean alpha"):
        by_name({("alpha", "b", TIE): 1}, anchor="alpah")
