import pytest

from audition.arena import thumbs
from tests.support.arena import ArenaBuilder


@pytest.fixture
def arena(registry):
    return ArenaBuilder(registry, voter_allowance=8)


def shown(arena, id_):
    row = arena.board()[id_]
    with arena.registry.read() as session:
        counts = thumbs.count(session, id_, arena.rules)
    assert (counts[True], counts[False]) == (row.thumbs_up, row.thumbs_down)
    return row.thumbs_up, row.thumbs_down


def test_an_owners_thumbs_count_only_on_other_models(arena):
    own, other = arena.admit("own", owner="ann"), arena.admit("other")
    for id_ in (own, other):
        arena.thumb(id_, "ann", times=3)
    assert (shown(arena, own), shown(arena, other)) == ((0, 0), (3, 0))


def test_one_persons_thumbs_are_capped_once_others_can_outweigh_them(arena):
    x = arena.admit("x")
    arena.thumb(x, "keen", times=30)
    arena.thumb(x, "keen", False, times=10)
    assert shown(arena, x) == (30, 10)
    for name in "abcdef":
        arena.thumb(x, name, False, times=2)
    assert shown(arena, x) == (6, 2 + 12)


def test_voters_who_give_no_thumbs_are_others_too(arena):
    x, y = arena.admit("x"), arena.admit("y")
    arena.thumb(x, "keen", times=30)
    arena.battle(x, y, "tie", 12)
    assert shown(arena, x) == (8, 0)


def test_someone_who_only_gave_thumbs_can_be_excluded_and_let_back(arena):
    x = arena.admit("x")
    arena.thumb(x, "ann")
    arena.thumb(x, "mallory", False, times=2)
    arena.exclude("mallory")
    arena.thumb(x, "mallory", False)
    assert shown(arena, x) == (1, 0)
    arena.exclude("mallory", False)
    assert shown(arena, x) == (1, 3)
