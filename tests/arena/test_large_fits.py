"""The fit's sparse and blocked paths, against dense references that share no code with them."""

import csv
import gzip
import json
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from audition.arena import intervals, matrices
from audition.arena.ratings import ELO_PER_LOG_ODDS, fit, fit_with_style
from audition.arena.vote_arrays import Votes
from audition.arena.vote_file import read_votes
from audition.schemas.style import style_of
from benchmarks.dense_ratings import dense_fit
from benchmarks.many_models import NEIGHBOURS, pairs

PRIOR = 0.2
ANCHOR = "m0000"


def contest(models, neighbours="at random", per_pair=2):
    """Its voters, from one with a tenth of the votes to many with one, each have a taste."""
    rng = np.random.default_rng(0)
    left, right = (np.repeat(side, per_pair) for side in pairs(models, neighbours, rng))
    voter = (3000 ** rng.random(len(left))).astype(int)
    style = rng.uniform(-1, 1, (4, len(left)))
    lead = 2 * (left - right) / models + style[0] + np.sin(voter * left) - np.sin(voter * right)
    lead += rng.logistic(size=len(left))
    score = np.where(np.abs(lead) < 0.3, 0.5, lead > 0)
    weight = np.where(voter == 1, 0.5, 1)
    return Votes.of([f"m{n:04}" for n in range(models)], left, right, score, weight, voter, style)


def table(ratings):
    return np.array([(r.rating, r.high - r.rating) for r in sorted(ratings, key=lambda r: r.name)])


def regression(votes, features, prior, ridge):
    """By a whole design matrix: each lead over the first model and its margin, and the effects."""
    models, rows = len(votes.names), np.arange(len(votes.score))
    design = np.hstack([np.zeros((len(rows), models)), features])
    design[rows, votes.left], design[rows, votes.right] = 1, -1
    penalty = np.diag([prior / 4] * models + [ridge] * features.shape[1])
    at, held = np.zeros(len(penalty)), penalty.copy()
    held[:models, :models] += 1 / models
    for _ in range(7):
        chance = 1 / (1 + np.exp(-design @ at))
        bread = np.linalg.inv((design.T * votes.weight * chance * (1 - chance)) @ design + held)
        residual = votes.weight * (votes.score - chance)
        at += bread @ (design.T @ residual - penalty @ at)
    influence = bread[:, :models] - bread[:, :1]
    battles = votes.weight @ np.abs(design[:, :models])
    doubt = 10 / (10 + np.minimum(battles[votes.left], battles[votes.right]))
    spread = doubt * chance * (1 - chance) + (1 - doubt) * (votes.score - chance) ** 2
    moves = design @ influence
    variance = (votes.weight * spread) @ moves**2 + penalty.diagonal() @ influence**2
    _, cluster = np.unique(votes.cluster, return_inverse=True)
    sums = np.zeros((cluster.max() + 1, models))
    np.add.at(sums, cluster, residual[:, None] * moves)
    variance = np.maximum(variance, (sums**2).sum(axis=0) * len(sums) / (len(sums) - 1))
    found = np.column_stack([at[:models] - at[0], 1.959963985 * np.sqrt(variance)])
    return ELO_PER_LOG_ODDS * found, at[models:]


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize(
    ("neighbours", "anchor"), list(zip(NEIGHBOURS, (ANCHOR, ANCHOR, None), strict=True))
)
def test_a_large_fit_is_the_dense_one(neighbours, anchor, precision, monkeypatch):
    monkeypatch.setattr(intervals, "_LARGE", 0 if precision == "single" else 10**6)
    votes = replace(contest(600, neighbours), cluster=None)
    found = table(fit(votes, PRIOR, 0, anchor))
    expected = np.array(list(dense_fit(votes, PRIOR, anchor).values()))
    assert found[:, 0] == pytest.approx(expected[:, 0], abs=1e-6)
    assert found[:, 1] == pytest.approx(expected[:, 1], rel=1e-4 if precision == "single" else 1e-6)


def test_a_chain_that_defeats_both_short_cuts_is_still_exact(monkeypatch):
    monkeypatch.setattr(intervals, "_LARGE", 0)
    monkeypatch.setattr(matrices, "_MAX_ITERATIONS", 50)
    left = np.repeat(np.arange(299), 2)
    weight = np.where(left % 2, 1e5, 1) * np.tile([1, 1.01], 299)
    names = [f"m{n:04}" for n in range(300)]
    votes = Votes.of(names, left, left + 1, np.tile([0.0, 1.0], 299), weight)
    expected = np.array(list(dense_fit(votes, 0, ANCHOR).values()))
    assert table(fit(votes, 0, 0, ANCHOR)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("with_style", [False, True])
def test_clusters_of_every_size_give_the_dense_intervals(with_style, monkeypatch):
    monkeypatch.setattr(intervals, "_VOTES_AT_ONCE", 1000)
    monkeypatch.setattr(intervals, "_PRODUCTS_AT_ONCE", 200)
    votes = contest(300)
    sizes = np.average(votes.style.T**2, axis=0, weights=votes.weight) ** 0.5
    features = (votes.style.T / sizes)[:, : 4 * with_style]
    found = (
        fit_with_style(votes, PRIOR, 0, ANCHOR)[0] if with_style else fit(votes, PRIOR, 0, ANCHOR)
    )
    assert table(found) == pytest.approx(regression(votes, features, PRIOR, 0.5)[0], abs=1e-4)


def test_memory_is_that_of_about_one_square_matrix():
    votes = contest(2500, per_pair=1)
    tracemalloc.start()
    fit_with_style(votes, PRIOR, 0, ANCHOR)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * 8 * 2500**2


@pytest.mark.parametrize("voters", [1, 2, 7, 10**6])
def test_clusters_never_move_a_rating_or_narrow_an_interval(voters):
    votes = contest(30)
    plain = table(fit(replace(votes, cluster=None), PRIOR, 0, ANCHOR))
    votes = replace(votes, cluster=np.arange(len(votes.score)) % voters)
    clustered = table(fit(votes, PRIOR, 0, ANCHOR))
    assert (clustered[:, 0] == plain[:, 0]).all()
    assert (clustered[:, 1] >= plain[:, 1]).all()
    assert (clustered[:, 1] > plain[:, 1]).any() == (voters in (2, 7))


def test_clustered_intervals_cover_the_truth_where_plain_ones_do_not():
    rng, covered = np.random.default_rng(0), []
    voter = np.repeat(np.arange(40), 30)
    for _ in range(300):
        won = rng.logistic(size=len(voter)) < rng.normal(size=40)[voter]
        votes = Votes(["a", "b"], 0 * voter, 0 * voter + 1, 1.0 * won, np.ones(len(voter)), voter)
        fits = (table(fit(each, PRIOR, 0, "b")) for each in (replace(votes, cluster=None), votes))
        covered.append([abs(found[0, 0]) < found[0, 1] for found in fits])
    plain, clustered = np.mean(covered, axis=0)
    print(f"\ncovered: {plain:.1%} plain, {clustered:.1%} clustered")
    assert plain < 0.7 < 0.92 < clustered < 0.98


@pytest.mark.parametrize(("column", "ratio"), [("worker", 1.11), ("prompt", 1.53)])
def test_llmfao_widens_as_expected(test_data, column, ratio):
    votes = read_votes(test_data / "llmfao-votes.csv", pytest.fail, cluster_by=column)
    clustered, plain = (
        table(fit(each, PRIOR, 0)) for each in (votes, replace(votes, cluster=None))
    )
    found = clustered[:, 1] / plain[:, 1]
    print(f"\nby {column}: median {np.median(found):.3f}, mean {found.mean():.3f}")
    assert np.median(found) == pytest.approx(ratio, rel=0.05)


def lmarena_counts(reply):
    """By the patterns of FastChat's `add_markdown_info.py`, beside our count of tokens."""
    prose = re.sub("```[^`]*```", "", reply.strip())
    kinds = [r"^#{1,6}\s"], [r"^\s*\d+\.\s", r"^\s*[-*+]\s"], [r"\*\*[^*\n]+\*\*", r"__[^_\n]+__"]
    counts = [sum(len(re.findall(each, prose, re.MULTILINE)) for each in kind) for kind in kinds]
    return [style_of(reply).length, *counts]


def test_llmfao_without_style_is_an_independent_regression(test_data, tmp_path):
    with gzip.open(test_data / "llmfao-replies.jsonl.gz", "rt") as lines:
        replies = {str(each["id"]): each for each in map(json.loads, lines)}
    with (test_data / "llmfao-votes.csv").open() as file:
        rows = [replies[row["id"]] | row for row in csv.DictReader(file)]
    with (joined := tmp_path / "votes.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    votes = read_votes(joined, pytest.fail, style=True, cluster_by="worker")
    ratings, effects = fit_with_style(votes, 0, 0, votes.names[0])

    left, right = (
        np.array([lmarena_counts(row[side]) for row in rows])
        for side in ("left_reply", "right_reply")
    )
    shares = (left - right) / (left + right + 1)
    either_way = np.concatenate([shares, -shares])
    expected, slopes = regression(votes, shares / either_way.std(0), 0, 0)
    print(f"\n{effects}, at most {np.abs(table(ratings) - expected).max(axis=0)} points apart")
    assert table(ratings) == pytest.approx(expected, abs=0.05)
    assert list(effects.values()) == pytest.approx(slopes, abs=0.001)
    # LMArena takes each feature's mean off, which changes little where the sides were shuffled.
    lmarenas, _ = regression(votes, (shares - shares.mean(0)) / shares.std(0), 0, 0)
    assert table(ratings) == pytest.approx(lmarenas, abs=1)
