from datetime import timedelta
from types import SimpleNamespace

import pytest

from audition.arena.battles import choose_pair
from audition.arena.review import gather, review
from audition.registry import entries, pool_capacity, submissions
from audition.registry.arena_tables import Entry
from audition.registry.tables import Reservation
from audition.settings.arena import Retirement
from tests.support.arena import ArenaBuilder

RULES = {"min_battles": 10}


@pytest.fixture
def trio(arena):
    return [arena.admit(name) for name in ("base", "sound", "x")]


def causes(decisions):
    return {each.submission_id: each.cause for each in decisions}


def test_a_weak_model_is_retired_with_its_evidence_but_not_in_a_dry_run(arena, trio):
    base, sound, x = trio
    arena.battle(x, base, "right", 15)
    arena.battle(base, x, "left", 15)
    arena.battle(base, x, "tie", 2)
    arena.battle(x, base, "left")
    arena.battle(sound, x, "left", 5)
    log = arena.log(x)
    assert causes(arena.review(dry_run=True, **RULES)) == {x: "weak"}
    assert (arena.record(x).status, arena.log(x)) == ("deployed", log)

    assert causes(arena.review(**RULES)) == {x: "weak"}
    assert f"{x} status is now inactive due to being more than 10 Elo weaker" in arena.log(x)
    assert "won 1, tied 2 and lost 30" in arena.record(x).reason
    assert arena.review(**RULES) == []


def test_a_redeploy_restarts_evidence_age_and_quota_and_keeps_the_rating(arena, trio):
    base, _, x = trio
    arena.battle(x, base, "right", 30)
    arena.score(lambda text: text == x)
    arena.serve(40, x)
    every_rule = {"battle_quota": 30, "top_k": 1, **RULES}
    assert causes(arena.review(**every_rule)) == {x: "improper"}
    rating = arena.record(x).celo_rating

    arena.redeploy(x)
    assert arena.review(**every_rule) == []
    record = arena.record(x)
    assert (record.celo_rating, record.num_battles, record.propriety_score) == (rating, 30, 0)


def test_age_counts_time_in_service_and_not_since_admission(arena, trio):
    with arena.registry.write() as session:
        for entry in session.query(Entry):
            entry.admitted_at -= timedelta(days=31)
    assert arena.review() == []
    arena.serve(31)
    assert [each.cause for each in arena.review()] == ["age"] * 3
    assert [arena.record(id_).status for id_ in trio] == ["deployed", "inactive", "deployed"]


def test_age_never_retires_the_top_three(registry):
    arena = ArenaBuilder(registry, provisional_battles=10)
    base, *others = map(arena.admit, ("base", "first", "second", "third", "fourth"))
    for id_, wins in zip(others, (9, 8, 7, 6), strict=True):
        arena.battle(id_, base, "left", wins)
        arena.battle(id_, base, "right", 10 - wins)
    arena.score()
    arena.serve(31)
    spared = {each.submission_id: each.spared_as for each in arena.review()}
    assert [spared[id_] for id_ in others] == ["one of the top 3"] * 3 + [None]
    assert [arena.board()[id_].overall_rank for id_ in others] == [1, 2, 3, None]


def test_the_best_measured_model_stands_in_for_a_baseline_that_has_left(arena, trio):
    base, sound, x = trio
    lucky = arena.admit("lucky")
    arena.battle(lucky, base, "left", 3)
    arena.battle(sound, base, "tie", 20)
    arena.battle(x, sound, "right", 30)
    before = arena.board()
    arena.deactivate(base)
    assert causes(arena.review(**RULES)) == {x: "weak"}
    assert f"weaker than the baseline's stand-in {sound}" in arena.record(x).reason
    assert {id_: (row.celo_rating, row.is_baseline) for id_, row in arena.board().items()} == {
        id_: (row.celo_rating, row.is_baseline) for id_, row in before.items()
    }
    for id_ in (base, sound):
        assert f"{sound} stands in for the baseline {base}" in arena.log(id_)
    with arena.registry.read() as session:
        assert f"{sound} stands in" in entries.baseline_warning(session)
    arena.serve(31, sound)
    assert [each.spared_as for each in arena.review(min_pool=1)] == ["the baseline's stand-in"]


def test_the_stand_in_keeps_its_place_until_it_leaves_or_the_baseline_is_back(arena, trio):
    def reference():
        arena.review()
        with arena.registry.read() as session:
            return entries.reference(session), bool(entries.baseline_warning(session))

    base, sound, x = trio
    y = arena.admit("y")
    arena.battle(sound, base, "tie", 3)
    arena.deactivate(base)
    assert reference() == (sound, True)
    arena.battle(x, sound, "tie")
    arena.battle(x, y, "tie", 9)
    assert reference() == (sound, True)
    arena.redeploy(base)
    assert reference() == (base, False)
    arena.deactivate(base)
    assert reference() == (sound, True)
    arena.deactivate(sound)
    assert reference() == (x, True)
    arena.pin(y)
    assert reference() == (y, False)


def test_a_redeploy_of_the_baseline_does_not_raise_the_bar_meanwhile(arena, trio):
    base, sound, x = trio
    arena.admit("another")
    arena.battle(sound, base, "left", 5)
    arena.battle(x, sound, "right", 30)
    with arena.registry.write() as session:
        submissions.redeploy(session, submissions.get(session, base))
    assert arena.review(**RULES) == []
    arena.deactivate(base)
    assert causes(arena.review(**RULES)) == {x: "weak"}


def test_pairing_and_the_room_that_can_be_made_follow_the_stand_in(registry):
    arena = ArenaBuilder(registry, baseline_share=1, uniform_share=0)
    base, x, y, sound = map(arena.admit, ("base", "x", "y", "sound"))
    arena.battle(sound, base, "tie")
    arena.deactivate(base)
    with registry.write() as session:
        for _ in range(40):
            pair = choose_pair(session, arena.rules, "ann")
            assert sound in [opponent.submission_id for opponent in pair]
        session.add_all(
            Reservation(holder=id_, submission_id=id_, service=id_, amount=size, granted=True)
            for id_, size in ((x, 3), (y, 2), (sound, 1))
        )
        assert pool_capacity.reach(session, SimpleNamespace(for_services=10), 2) == 10 - 1 - 3


def test_evidence_follows_the_baseline_through_a_redeploy_and_a_pin(arena, trio):
    base, sound, x = trio
    arena.battle(x, base, "right", 2)
    arena.redeploy(base)
    arena.battle(x, base, "right", 3)
    arena.battle(sound, x, "right", 4)

    def against_baseline():
        with arena.registry.read() as session:
            pool = gather(session, Retirement(), arena.rules).values()
        return next(each.against_baseline for each in pool if each.submission_id == x)

    assert against_baseline() == {0: 5}
    arena.pin(sound)
    assert against_baseline() == {1: 4}


@pytest.mark.parametrize("change", ["redeploy", "pin"])
def test_evidence_that_went_stale_before_the_decision_retires_nobody(arena, trio, change):
    base, _, x = trio
    arena.battle(x, base, "right", 30)
    with arena.registry.read() as session:
        evidence = gather(session, Retirement(**RULES), arena.rules)
    with arena.registry.write() as session:
        assert causes(review(session, evidence, Retirement(**RULES), dry_run=True)) == {x: "weak"}
    getattr(arena, change)(x)
    with arena.registry.write() as session:
        assert review(session, evidence, Retirement(**RULES)) == []


def test_an_excluded_voter_retires_nobody(arena, trio):
    base, _, x = trio
    arena.battle(x, base, "right", 30, voter="mallory")
    assert causes(arena.review(dry_run=True, **RULES)) == {x: "weak"}
    arena.exclude("mallory")
    assert arena.review(**RULES) == []
