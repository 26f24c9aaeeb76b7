"""Seeded contests through the report's own decision. `pytest -s` prints the figures."""

import numpy as np
import pytest

from audition.arena.live_statistics import Comparison, Draws, Values, alphas
from audition.report.decision import conclude
from audition.report.results import LIVE_ALPHA, Evidence
from audition.report.win_rates import Sums, Tallies
from audition.schemas.live import LiveMeasures, LiveModel, Measure
from audition.schemas.report import Decision
from audition.schemas.status import Status

LENGTH = Measure.CONVERSATION_LENGTH
MODELS = ("a", "b", "c", "d")


class Battles:
    """Against the baseline. Voters differ in how much they vote, and in taste."""

    def __init__(self, rng, rates, count, voters, taste):
        self.voters = voters
        busy = rng.lognormal(0, 1, voters)
        self.voter = rng.choice(voters, (len(rates), count), p=busy / busy.sum())
        odds = np.log(np.divide(rates, np.subtract(1, rates)))[:, None]
        odds = odds + taste * rng.standard_normal((len(rates), voters))
        self.won = rng.logistic(size=self.voter.shape) < np.take_along_axis(odds, self.voter, 1)

    def tallies(self, counts):
        """After so many battles of each of the first contestants."""
        keys = np.concatenate([n * self.voters + self.voter[n, :c] for n, c in enumerate(counts)])
        won = np.concatenate([self.won[n, :c] for n, c in enumerate(counts)])
        cells = np.flatnonzero(np.bincount(keys))
        votes, wins, place = (
            np.bincount(keys)[cells],
            np.bincount(keys, won)[cells],
            cells // self.voters,
        )
        each = np.ones(len(cells))
        totals = [np.bincount(place, n, len(counts)) for n in (wins, 0 * each, votes - wins, each)]
        sums = Sums.of(len(counts), place, votes, wins / votes, each)
        return Tallies(sums, np.column_stack(totals).astype(int).tolist())


class LiveUsers:
    """Half go to the baseline. Their conversations' lengths are geometric, 8 on its model."""

    def __init__(self, rng, lengths, count):
        self.ids = MODELS[: len(lengths)]
        self.shares = {"base": 0.5} | dict.fromkeys(self.ids, 0.5 / len(lengths))
        self.model = rng.choice(len(self.shares), count, p=list(self.shares.values()))
        self.lengths = np.minimum(rng.geometric(1 / np.array([8, *lengths])[self.model]), 50.0)

    def measures(self, count):
        numbers, splits = {id_: n for n, id_ in enumerate(self.shares)}, {0: self.shares}
        draws = Draws(numbers, splits, self.model[:count], np.zeros(count, dtype=int))
        values, models = Values(self.lengths[:count], most=50), []
        for id_, alpha in alphas(splits, "base", LIVE_ALPHA).items():
            found = Comparison(draws, id_, "base").difference(LENGTH, values, alpha)
            measured = {"measures": {LENGTH: found}, "users": found.users, "users_needed": None}
            models.append(LiveModel.model_construct(submission_id=id_, **measured))
        return live_measures(count, models)


def live_measures(users=0, models=()):
    return LiveMeasures.model_construct(decided_by=LENGTH, users=users, models=models, split=[])


def read(tallies, live=None):
    ids = [*MODELS, *map(str, range(20))][: len(tallies.counts)]
    statuses = dict.fromkeys(ids, Status.DEPLOYED)
    evidence = Evidence(statuses, tallies, live or live_measures(), len(ids), least_gain=0.1)
    return conclude(evidence, "base", evidence.contestants())


def first_winner(looks):
    """When one is first named, and who it is."""
    named = ((at, found) for at, found in looks if found.decision is Decision.SHIP)
    return next(((at, found.subject.submission_id) for at, found in named), (np.inf, None))


def looks_up_to(last, count):
    return np.geomspace(10, last, count).astype(int).tolist()


@pytest.mark.parametrize(("voters", "taste"), [(2000, 0), (30, 1), (3, 1)])
def test_equal_models_seldom_have_a_winner_however_often_it_is_read(voters, taste):
    rng, named = np.random.default_rng(voters), 0
    for _ in range(contests := 100):
        battles = Battles(rng, [0.5] * 2, 3000, voters, taste)
        looks = ((n, read(battles.tallies([n] * 2))) for n in looks_up_to(3000, 20))
        named += first_winner(looks)[1] is not None
    print(f"\n{voters} voters, with a taste of {taste}: a winner in {named} of {contests}")
    assert named <= 0.05 * contests


def test_nor_when_they_come_one_by_one_and_have_live_users_too():
    rng, named = np.random.default_rng(0), 0
    for _ in range(contests := 60):
        battles, users = Battles(rng, [0.5] * 8, 400, 300, 0.5), LiveUsers(rng, [8] * 2, 2400)
        looks = (
            (n, read(battles.tallies([400] * n + [200]), users.measures(300 * (n + 1))))
            for n in range(8)
        )
        named += first_winner(looks)[1] is not None
    print(f"\nOne by one, with live users: a winner in {named} of {contests}")
    assert named <= 0.05 * contests


@pytest.mark.parametrize(("tried", "usual"), [(1, 350), (4, 500)])
def test_a_model_that_wins_60_percent_is_found_in_a_few_hundred_battles(tried, usual):
    rng, found = np.random.default_rng(tried), []
    for _ in range(50):
        battles = Battles(rng, [0.6] + [0.5] * (tried - 1), 1500, 500, 0.3)
        found.append(
            first_winner((n, read(battles.tallies([n] * tried))) for n in range(25, 1501, 25))
        )
    counts, winners = zip(*found, strict=True)
    print(f"\nOne of {tried}: {winners.count('a')} of 50, after {np.median(counts):g} battles")
    assert winners.count("a") >= 47
    assert np.median(counts) <= usual


def test_a_model_that_keeps_users_longer_is_found():
    rng, found = np.random.default_rng(0), []
    no_battles = Battles(rng, [0.5] * 2, 1, 1, 0).tallies([1, 1])
    for _ in range(20):
        users = LiveUsers(rng, [8, 10], 4000)
        looks = ((n, read(no_battles, users.measures(n))) for n in range(200, 4001, 200))
        found.append(first_winner(looks))
    counts, winners = zip(*found, strict=True)
    print(f"\nA quarter longer: {winners.count('b')} of 20, after {np.median(counts):g} users")
    assert winners.count("b") >= 19


def test_the_battles_that_it_asks_for_are_about_what_it_takes():
    rng, asked, taken = np.random.default_rng(0), [], []
    for _ in range(50):
        battles = Battles(rng, [0.6], 1500, 2000, 0)
        if (early := read(battles.tallies([100]))).decision is Decision.UNDECIDED:
            asked.append(early.subject.battles_needed)
            later = ((n - 100, read(battles.tallies([n]))) for n in range(125, 1501, 25))
            taken.append(first_winner(later)[0])
    print(f"\nAfter 100 battles it asks for {np.median(asked):g}, and takes {np.median(taken):g}")
    assert 0.5 < np.median(asked) / np.median(taken) < 2


def test_among_equal_models_it_ends_by_keeping_the_baseline():
    battles = Battles(np.random.default_rng(0), [0.5] * 2, 8000, 5000, 0)
    assert read(battles.tallies([8000] * 2)).summary == (
        "Keep the baseline base: every contestant is shown to gain less than 10% on it, which in "
        "battles is a win rate of 55%."
    )


@pytest.mark.parametrize("voters", [1, 3, 5])
@pytest.mark.parametrize("count", [50, 200, 1000])
def test_a_small_team_is_told_at_once_how_its_votes_can_decide(voters, count):
    battles = Battles(np.random.default_rng(0), [0.8], count, voters, 0)
    said = read(battles.tallies([count])).summary
    assert "set `report.independent_votes` in `audition.toml` if theirs is the taste" in said
    assert said.endswith("more battles from new voters to decide.")
