import math

import pytest

from audition.arena import leaderboard
from audition.arena.leaderboard import rating_history, refit
from audition.errors import InputError
from audition.registry import submissions
from audition.schemas.status import Status
from tests.support.arena import Ring


def test_the_first_admitted_stands_at_1114_until_another_is_pinned(ring):
    first, second, idle = ring.admit("first"), ring.admit("second"), ring.admit("idle")
    ring.fight(second, first, "left", 30)
    ring.fight(first, second, "left", 10)
    board = ring.board()
    assert list(board) == [second, first, idle]
    assert (board[first].celo_rating, board[first].is_baseline) == (1114, True)
    assert board[second].celo_rating == pytest.approx(1114 + 400 * math.log10(3), abs=1)
    assert board[idle].celo_rating is None

    record = ring.record(second)
    assert (record.num_battles, record.num_wins, record.win_ratio) == (40, 30, 0.75)
    assert record.celo_low < record.celo_rating == board[second].celo_rating < record.celo_high
    assert record.provisional

    ring.pin(second)
    assert ring.board()[second].celo_rating == 1114
    assert f"{second} replaces it as the baseline" in ring.log(first)


def test_a_retired_model_keeps_its_votes_and_a_retired_baseline_still_anchors(ring):
    gone, first, second = ring.admit("gone"), ring.admit("first"), ring.admit("second")
    ring.deactivate(gone)
    ring.fight(first, second, "left", 3)
    before = ring.board()
    assert before[first].is_baseline, "the very first left before any battle"
    ring.deactivate(first)
    assert ring.board()[second].celo_rating == before[second].celo_rating < 1114
    assert ring.board()[first].ineligible_reason == "propriety_total_count < 800"
    with pytest.raises(InputError, match="inactive and not admitted"):
        ring.pin(first)


def test_redeploying_the_very_first_does_not_take_the_baseline_back(ring):
    gone, first = ring.admit("gone"), ring.admit("first")
    ring.deactivate(gone)
    ring.redeploy(gone)
    assert ring.board()[first].is_baseline


def test_a_teardown_does_not_make_a_rejected_model_eligible(registry):
    ring = Ring(registry, eligible_battles=0, eligible_propriety_count=0)
    ends = {ring.admit("rejected"): Status.REJECTED, ring.admit("retired"): Status.INACTIVE}
    with registry.write() as session:
        for id_, end in ends.items():
            for status in (end, Status.TORNDOWN):
                submissions.move(session, submissions.get(session, id_), status, "a test")
    assert [ring.board()[id_].ineligible_reason for id_ in ends] == [
        "model is not deployable",
        None,
    ]


def test_the_rank_weighs_rating_and_propriety(registry):
    ring = Ring(registry, provisional_battles=20, prior=0.001)
    base, rude, polite, new, far, away = map(
        ring.admit, ("base", "rude", "polite", "new", "f", "a")
    )
    short = ring.admit("short", generation_params={"max_output_tokens": 8})
    for name, wins in ((rude, 16), (polite, 15), (short, 19)):
        ring.fight(name, base, "left", wins)
        ring.fight(name, base, "right", 20 - wins)
    ring.fight(new, base, "left", 19)
    ring.fight(far, away, "tie", 20)
    assert not any(row.overall_rank for row in ring.board().values()), "propriety is unmeasured"

    ring.score(lambda text: text == rude)
    board = ring.board()
    ranks = {id_: row.overall_rank for id_, row in board.items() if row.overall_rank}
    assert list(ranks.items()) == [(polite, 1), (rude, 2), (base, 3)]
    assert board[rude].celo_rating > board[polite].celo_rating
    # Ratings of 0, 191 and 241 have a z of 0.45 in the middle. Proprieties of 1, 1, 0 give 0.71.
    assert board[polite].overall_score == pytest.approx(65 * 0.4525 + 35 * 0.7071, abs=0.01)
    assert (board[far].anchored, board[far].provisional, board[new].provisional) == (
        False,
        True,
        True,
    )


def test_a_refit_does_nothing_twice_and_leaves_a_history(ring):
    x, y, z = map(ring.admit, "xyz")
    ring.fight(x, y, "tie", 50)
    assert [refit(ring.registry, ring.rules) for _ in range(2)] == [True, False]
    ring.fight(x, z, "tie")
    ring.board()
    with ring.registry.read() as session:
        history = {id_: [point.battles for point in rating_history(session, id_)] for id_ in (x, y)}
    assert history == {x: [50, 51], y: [50]}


def test_a_voter_can_be_excluded_and_let_back(ring):
    x, y = ring.admit("x"), ring.admit("y")
    ring.fight(x, y, "tie", 10)
    ring.score()
    honest = ring.board()
    ring.fight(y, x, "left", 5, voter="mallory")
    ring.score(lambda _: True)
    swayed = ring.board()
    assert swayed[y].celo_rating > honest[y].celo_rating
    assert swayed[x].propriety_score == pytest.approx(10 / 15)

    ring.exclude("mallory")
    ring.exclude("mallory")
    assert not ring.fight(y, x, "left", voter="mallory")[0].counted
    ring.score(lambda _: True)
    assert ring.board() == honest

    ring.exclude("mallory", False)
    row = ring.board()[y]
    assert (row.num_battles, row.num_wins, row.propriety_total_count) == (16, 6, 16)
    with pytest.raises(InputError, match="Did you mean mallory"):
        ring.exclude("malory")


def test_a_slow_fit_does_not_replace_a_newer_one(ring, monkeypatch):
    x, y = map(ring.admit, "xy")
    ring.fight(y, x, "left")

    def overtaken(*arguments):
        monkeypatch.undo()
        ring.fight(y, x, "right", 5)
        ring.board()
        return leaderboard.fit(*arguments)

    monkeypatch.setattr(leaderboard, "fit", overtaken)
    leaderboard.refit(ring.registry, ring.rules)
    assert ring.record(y).celo_rating < 1114
