import numpy as np
import pytest
from sqlalchemy import text

from audition.arena.ratings import fit, fit_with_style
from audition.arena.vote_arrays import Votes
from audition.registry import votes
from audition.schemas.style import style_of
from tests.registry.test_migrations import add_submission, upgrade


@pytest.mark.parametrize(
    ("reply", "style"),
    [
        ("", (0, 0, 0, 0)),
        ("*smiles*  Well, #1 - me. ", (10, 0, 0, 0)),
        ("# A\r\n###### B\n####### C", (11, 2, 0, 0)),
        ("1. a\n  - b\n\n* c\n+ d\n2) e", (16, 0, 4, 0)),
        ("**a** __b__ **c\nd**", (9, 0, 0, 2)),
        ("```\n# a\n- **b**\n```\n- c", (14, 0, 1, 0)),
        ("Cafe\u0301 你好", (3, 0, 0, 0)),
    ],
)
def test_what_is_counted(reply, style):
    assert style_of(reply) == style


def test_a_style_that_never_differs_changes_nothing():
    sides, score = np.zeros(9, dtype=int), np.array([1.0, 1, 0] * 3)
    same = Votes(["a", "b"], sides, sides + 1, score, np.ones(9), style=np.zeros((4, 9)))
    ratings, effects = fit_with_style(same, 0.2, 0, "b")
    assert vars(ratings[0]) == pytest.approx(vars(fit(same, 0.2, 0, "b")[0]))
    assert set(effects.values()) == {0}


@pytest.mark.parametrize("swapped_share", [0, 0.5, 1])
def test_length_is_taken_out_whichever_side_the_wordy_model_is_on(swapped_share):
    chance, count = np.random.default_rng(0), 4000
    longer = chance.normal(0.3, 0.3, count)  # the two are equally good, and voters like length
    wins = (chance.random(count) < 1 / (1 + np.exp(-2 * longer))).astype(float)
    swapped = chance.random(count) < swapped_share
    style = np.zeros((4, count))
    style[0] = np.where(swapped, -longer, longer)
    left, score = swapped.astype(int), np.where(swapped, 1 - wins, wins)
    votes = Votes(["a", "b"], left, 1 - left, score, np.ones(count), style=style)
    assert fit(votes, 0.2, 0, "b")[0].rating > 80
    (wordy,) = (each for each in fit_with_style(votes, 0.2, 0, "b")[0] if each.name == "a")
    assert wordy.low < 0 < wordy.high < 40


def test_the_migration_counts_the_replies_that_a_home_holds(empty_registry):
    with empty_registry.write() as session:
        upgrade(session, "0003")

        def insert(rows):
            session.execute(text(f"INSERT INTO {rows}"))

        insert("voters (name, votes, excluded) VALUES ('ann', 2, FALSE)")
        for entry, id_ in enumerate("xy", 1):
            add_submission(session, id_, "deployed", admitted=True)
            insert(
                "entries (id, submission_id, attempt, admitted_at, battles, wins, scored_replies, "
                f"flagged_replies) VALUES ({entry}, '{id_}', 2, '2020-01-01', 0, 0, 0, 0)"
            )
        for id_, winner in (("voted", "tie"), ("forfeit", "left"), ("left open", None)):
            insert(
                "battles (id, voter, left_entry, right_entry, within_share, expires_at) "
                f"VALUES ('{id_}', 'ann', 2, 1, TRUE, '2020-01-01')"
            )
            if winner:
                insert(
                    "votes (battle_id, winner, forfeit, at) "
                    f"VALUES ('{id_}', '{winner}', {id_ == 'forfeit'}, '2020-01-01')"
                )
        for entry, id_, reply in ((1, "x", "- **a**"), (2, "y", "# Hi")):
            insert(
                "replies (id, submission_id, asked_by, battle_id, entry, at, awaits_score, text, "
                f"model_input, chat) VALUES ('{id_}', '{id_}', 'ann', 'voted', {entry}, "
                f"'2020-01-01', FALSE, '{reply}', '', '{{}}')"
            )
    empty_registry.migrate()
    with empty_registry.read() as session:
        assert sorted(session.execute(votes.features())) == [
            ("ann", 2, 1, 1, 2, 1, 0, 0, 4, 0, 1, 1),
            ("ann", 2, 1, 2, 0, 0, 0, 0, 0, 0, 0, 0),
        ]
