"""Which differences in latency are called, on a machine whose load comes and goes."""

import numpy as np
import pytest

from audition.gates.latency import Requests, Waits, latency_findings

NO_USERS = Waits(np.array([], str), np.array([], int), np.array([]))


def battles(rng, slowness=1):
    times = np.sort(rng.random(200))
    busy = rng.lognormal(0, 0.7, 6)[(times * 6).astype(int)]
    a, b = busy * rng.lognormal(0, 0.3, (2, len(times)))
    return {"a": Requests(times, a), "b": Requests(times, slowness * b)}, NO_USERS


def live(rng, users, slowness=1):
    """Some users chat far more than others, and some have longer chats. Each keeps to one model."""
    model = rng.choice(["a", "b"], users, p=[0.2, 0.8])
    level = rng.lognormal(0, 0.3, users) * np.where(model == "b", slowness, 1)
    busy = rng.lognormal(0, 1, users)
    user, times = rng.choice(users, 3000, p=busy / busy.sum()), np.sort(rng.random(3000))
    seconds = level[user] * rng.lognormal(0, 0.3, len(user))
    requests = {m: Requests(times[model[user] == m], seconds[model[user] == m]) for m in "ab"}
    seen = np.unique(user)
    means = np.bincount(user, seconds)[seen] / np.bincount(user)[seen]
    return requests, Waits(model[seen], np.zeros(len(seen), int), means)


def share_called(traffic, trials, called="replies sooner", **options):
    rng = np.random.default_rng(0)
    return np.mean([called in latency_findings(*traffic(rng, **options))[0] for _ in range(trials)])


def test_equal_variants_are_seldom_called_different_in_battles():
    assert share_called(battles, 100) <= 0.05


@pytest.mark.parametrize("users", [10, 30, 100])
def test_nor_where_heavy_users_keep_to_one_of_them(users):
    assert share_called(live, 100, users=users) <= 0.05


def test_variants_that_served_at_different_times_are_never_called_different():
    times, model = np.arange(100.0), np.repeat(["a", "b"], 50)
    requests = {m: Requests(times[model == m], times[model == m]) for m in "ab"}
    waits = Waits(model, np.repeat([1, 2], 50), times)
    assert latency_findings(requests, waits)[0].startswith("Neither their battles")


def test_a_variant_that_takes_half_as_long_again_is_found():
    assert share_called(battles, 20, "a replies sooner", slowness=1.5) >= 0.9
    assert share_called(live, 20, "a replies sooner", users=100, slowness=1.5) >= 0.9
