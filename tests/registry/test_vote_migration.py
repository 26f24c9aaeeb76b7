"""A registry in which the cap had already left votes out, as 0.1.0 wrote it."""

import math

import pytest
from sqlalchemy import exc, text

from audition.arena.exports import votes_csv
from audition.registry import propriety
from audition.registry.arena_tables import Entry, ReplyTally, Share
from tests.registry.test_migrations import add_submission, upgrade
from tests.support.arena import ArenaBuilder

# The voter, the winner, how many, and whether they were within the voter's share.
BATTLES = (
    ("solo", "left", 100, True),
    ("solo", "right", 200, False),
    ("solo", None, 5, False),
    ("mallory", "left", 7, True),
)
LONG_AGO = "'2020-01-01 00:00:00'"


def store(session):
    def insert(table, values, **given):
        session.execute(text(f"INSERT INTO {table} VALUES ({values})"), given)

    def reply(id_, voter, battle=None, entry=1, flagged=None):
        insert(
            "replies (id, submission_id, asked_by, battle_id, entry, at, awaits_score, flagged, "
            "text, model_input, chat)",
            f":id, :model, :voter, :battle, :entry, {LONG_AGO}, FALSE, :flagged, '', '', :chat",
            chat='{"memory": ""}',
            id=id_,
            model=("base", "x")[entry - 1],
            voter=voter,
            battle=battle,
            entry=battle and entry,
            flagged=flagged,
        )

    for entry, id_, wins in ((1, "base", 100), (2, "x", 0)):
        add_submission(session, id_, "deployed", admitted=True)
        insert(
            "entries (id, submission_id, attempt, admitted_at, battles, wins, scored_replies, "
            "flagged_replies)",
            f"{entry}, '{id_}', 2, {LONG_AGO}, 100, {wins}, 100, 0",
        )
    insert("tallies (left_entry, right_entry, winner, votes)", "1, 2, 'left', 100")
    for voter in ("'solo', 300, FALSE", "'mallory', 7, TRUE"):
        insert("voters (name, votes, excluded)", voter)
    insert("shares (voter, submission_id, battles)", "'solo', 'x', 100")
    for voter, winner, times, within in BATTLES:
        for id_ in (f"{voter}-{winner}-{number}" for number in range(times)):
            insert(
                "battles (id, voter, left_entry, right_entry, within_share, expires_at)",
                f"'{id_}', '{voter}', 1, 2, {within}, {LONG_AGO}",
            )
            if winner:
                vote = f"'{id_}', '{winner}', FALSE, {LONG_AGO}"
                insert("votes (battle_id, winner, forfeit, at)", vote)
            for entry in (1, 2):
                reply(f"{id_}-{entry}", voter, id_, entry, voter == "mallory" if within else None)
    for person in ("ada", "mallory", "reader"):  # the owner, the excluded, and one who never voted
        reply(person, person)
        insert(
            "feedback (reply_id, submission_id, thumbs_up, comment, at)",
            f"'{person}', 'base', TRUE, '', {LONG_AGO}",
        )


@pytest.fixture
def arena(empty_registry):
    with empty_registry.write() as session:
        upgrade(session, "0003")
        store(session)
    empty_registry.migrate()
    return ArenaBuilder(empty_registry)


def test_the_stored_scores_stay_until_a_classifier_of_known_version_replaces_them(arena):
    arena.exclude("mallory", False)
    row = arena.board()["x"]
    assert (row.propriety_score, row.propriety_version) == (pytest.approx(100 / 107), "unrecorded")
    assert (
        arena.review(min_battles=10, propriety_minimum=1, min_pool=1, alpha=0.99, margin=999) == []
    )


def test_the_votes_that_were_left_out_count_and_their_replies_are_scored(arena):
    row = arena.board()["x"]
    assert (row.num_battles, row.num_wins) == (300, 200)
    assert row.celo_rating == pytest.approx(1114 + 400 * math.log10(2), abs=1)
    with arena.registry.write() as session:
        assert len(list(votes_csv(session, arena.rules))) == 1 + 300
        share = session.get(Share, ("solo", "x"))
        assert (share.battles, share.votes, session.get(Entry, 2).opened) == (305, 300, 305)
        for _ in ("those that were left out", "those that an unrecorded classifier scored"):
            waiting = session.scalars(text("SELECT id FROM replies WHERE awaits_score")).all()
            propriety.note_scores(session, dict.fromkeys(waiting, False), "v1")
        assert session.get(ReplyTally, (2, "solo")).scored == 305
    assert (arena.board()["x"].propriety_total_count, arena.board()["x"].propriety_score) == (
        305,
        1,
    )

    arena.exclude("mallory", False)
    arena.exclude("solo")
    arena.battle("x", "base", "left", voter="mallory")
    row = arena.board()["x"]
    assert (row.num_battles, row.num_wins, row.propriety_score) == (8, 1, 1)


def test_stored_thumbs_follow_the_rules(arena):
    assert arena.board()["base"].thumbs_up == 1
    arena.exclude("reader")
    assert arena.board()["base"].thumbs_up == 0


def test_nobody_starts_old_and_the_log_stays_append_only(arena):
    assert arena.review(top_k=0, min_pool=1) == []
    for change in ("UPDATE battles SET within_share = TRUE", "DELETE FROM votes"):
        with pytest.raises(exc.IntegrityError, match="append-only"), arena.registry.write() as db:
            db.execute(text(change))
