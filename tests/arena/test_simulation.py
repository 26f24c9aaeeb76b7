"""Seeded contests through the real pairing, rating and retirement. `pytest -s` shows figures."""

import math
from collections import Counter
from statistics import median

import numpy as np

from audition.arena.pairing import Contender, draw_pairs
from audition.arena.ratings import expected_score, fit
from audition.arena.retirement import Cause, Evidence, decide
from audition.schemas.standing import Winner
from audition.settings.arena import Arena, Retirement

ARENA = Arena()
BATTLES_PER_LOOK = 250
WEAK = 400 * math.log10(0.437 / 0.563)


def contest(leads, rules, seed, looks, until_retired=None):
    """`leads` are true ratings less the baseline's. Returns each retirement, with its evidence."""
    rng, leads = np.random.default_rng(seed), {"base": 0, **leads}
    pool, tally, ratings, retirements = list(leads), Counter(), {}, {}
    battles, against_baseline = Counter(), {name: Counter() for name in leads}
    for _ in range(looks):
        contenders = [
            Contender(ratings.get(name, ARENA.baseline_rating), battles[name], name == "base")
            for name in pool
        ]
        for places, count in Counter(draw_pairs(contenders, ARENA, rng, BATTLES_PER_LOOK)).items():
            left, right = (pool[place] for place in places)
            won = int(rng.binomial(count, expected_score(leads[left] - leads[right])))
            tally[left, right, Winner.LEFT] += won
            tally[left, right, Winner.RIGHT] += count - won
            for name, opponent, wins in ((left, right, won), (right, left, count - won)):
                battles[name] += count
                if opponent == "base":
                    against_baseline[name].update({1: wins, 0: count - wins})
        ratings = {r.name: r.rating for r in fit(tally, ARENA.prior, ARENA.baseline_rating, "base")}
        evidence = [
            Evidence(name, name == "base", 0, battles[name], against_baseline[name], ratings[name])
            for name in pool
        ]
        for decision in decide(evidence, rules):
            if not decision.spared_as:
                pool.remove(name := decision.submission_id)
                retirements[name] = decision.cause, against_baseline[name].total(), battles[name]
        if until_retired in retirements:
            break
    return retirements


def test_at_most_5_percent_of_acceptable_models_are_ever_retired_as_weak():
    # The hardest case: each is exactly at the margin, there are no ties, and no quota ends its run.
    rules = Retirement(battle_quota=10**9)
    leads = {f"model-{n}": -rules.margin for n in range(8)}
    retired = sum(len(contest(leads, rules, seed, looks=200)) for seed in range(30))
    print(f"\n{retired} of {30 * len(leads)} models at the margin were retired as weak")
    assert retired <= 0.05 * 30 * len(leads)


def test_a_model_that_wins_43_7_percent_goes_within_a_median_of_1500_battles():
    leads = {"weak": WEAK, "equal": 0, "good": 20, "better": 40, "best": 60}
    ends = [contest(leads, Retirement(), seed, 200, "weak")["weak"] for seed in range(100)]
    proven = [end if end[0] is Cause.WEAK else (end[0], math.inf, math.inf) for end in ends]
    against_baseline, in_all = (median(end[column] for end in proven) for column in (1, 2))
    print(
        f"\nretired by {dict(Counter(end[0].value for end in ends))}, after a median of "
        f"{against_baseline} battles against the baseline and {in_all} in all"
    )
    assert against_baseline < 1500
