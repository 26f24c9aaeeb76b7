import csv
import json
from unittest.mock import ANY

import pytest

from audition.arena import thumbs
from audition.arena.exports import arena_preferences_jsonl, votes_csv
from audition.arena.ratings import fit
from audition.arena.shared_chats import feedback, preferences_jsonl
from audition.arena.vote_file import read_votes
from audition.registry import submissions
from audition.registry.arena_tables import Reply
from audition.rewards.preference_file import read_preferences
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.spec import Spec
from tests.support.arena import ArenaBuilder


def test_the_csv_reproduces_the_leaderboard(registry, tmp_path):
    arena = ArenaBuilder(registry, voter_allowance=4)
    x, y, z = arena.admit("x", model_name="=cmd|' /C calc'!A0"), arena.admit("y"), arena.admit("z")
    arena.battle(x, y, "left", 7, voter="keen")
    arena.battle(z, x, "tie", 5)
    arena.redeploy(z)
    arena.battle(y, z, "right", 3)
    arena.battle(y, x, "left", 3, voter="mallory")
    arena.exclude("mallory")
    with arena.registry.read() as session:
        (file := tmp_path / "votes.csv").write_text("".join(votes_csv(session, arena.rules)))

    ratings = fit(read_votes(file, pytest.fail), arena.rules.prior, 1114, x)
    board = arena.board()
    assert {r.name: r.rating for r in ratings} == {k: row.celo_rating for k, row in board.items()}
    # The file does not say whose votes go together, which could only widen its intervals.
    assert all(
        board[r.name].celo_low <= r.low <= r.high <= board[r.name].celo_high for r in ratings
    )
    cells = [cell for row in csv.reader(file.read_text().splitlines()) for cell in row]
    assert len(cells) == 7 * (1 + 7 + 5 + 3)
    assert [float(cell) for cell in cells[12::7]] == pytest.approx([4 / 7] * 7 + [1] * 8)
    assert {r.name: r.battles for r in ratings} == {x: 9, y: 7, z: 8}
    assert all(cell[0].isalnum() for cell in cells)
    assert "keen" not in cells


@pytest.mark.parametrize("repo", ["_a/b", '/=SUM(1)/@+x,"y'])
def test_no_id_can_be_a_formula_or_need_quotes(registry, repo):
    with registry.write() as session:
        id_ = submissions.register(session, Spec.model_construct(model_repo=repo), "someone").id
    assert id_[0].isalnum()
    assert id_.replace("-", "").replace("_", "").isalnum()


def test_preferences_are_a_submissions_own_decided_battles(arena):
    x, y, z = map(arena.admit, "xyz")
    arena.battle(x, y, "left", texts=("mine\n\u2028<b>", "theirs"))
    arena.battle(z, x, "left", texts=("better", "worse"))
    arena.battle(y, x, "right", texts=("dull", "lively"))
    arena.battle(x, y, "tie")
    arena.battle(x, y, "left", texts=("same", "same"))
    arena.battle(y, z, "left")
    arena.battle(x, y, "left", voter="mallory")
    arena.exclude("mallory")
    with arena.registry.read() as session:
        lines = "".join(preferences_jsonl(session, x)).splitlines()
    assert [json.loads(line) for line in lines] == [
        {"prompt": f"the input of {x}", "chosen": chosen, "rejected": rejected, "battle_id": ANY}
        for chosen, rejected in (
            ("mine\n\u2028<b>", "theirs"),
            ("better", "worse"),
            ("lively", "dull"),
        )
    ]


def test_the_arenas_preferences_are_conversations_with_no_names(arena, tmp_path):
    x, y = map(arena.admit, "xy")
    said = [("Ines", "Ahoy."), ("Marta", "I am Marta.\u2028Is it far?")]
    chat = ChatRequest(
        memory="Ines keeps a lighthouse.",
        prompt="It rains.",
        bot_name="Ines",
        user_name="Marta",
        chat_history=[Turn(sender=sender, message=message) for sender, message in said],
    )
    arena.battle(x, y, "right", voter="quill", texts=("No.", "Not far, Marta Quill."), chat=chat)
    arena.battle(x, y, "left", texts=("Hello", "Go away"))
    with arena.registry.read() as session:
        (file := tmp_path / "all.jsonl").write_text("".join(arena_preferences_jsonl(session)))
    first, second = map(json.loads, file.read_text().splitlines())
    assert first == {
        "prompt": [
            {"role": "system", "content": "Ines keeps a lighthouse.\nIt rains.", "name": "system"},
            {"role": "assistant", "content": "Ahoy.", "name": "Ines"},
            {"role": "user", "content": "I am User.\u2028Is it far?", "name": "User"},
        ],
        "chosen": [{"role": "assistant", "content": "Not far, User User.", "name": "Ines"}],
        "rejected": [{"role": "assistant", "content": "No.", "name": "Ines"}],
        "battle_id": ANY,
        "chat_id": ANY,
    }
    assert first["chat_id"] != second["chat_id"]
    assert second["prompt"], "TRL tells a conversation by its first message"
    assert [(p.chat.bot_name, p.chosen, p.rejected) for p in read_preferences(file)] == [
        ("Ines", "Not far, User User.", "No."),
        ("Bot", "Hello", "Go away"),
    ]


def test_every_export_joins_by_the_battles_id(arena):
    x, y = map(arena.admit, "xy")
    for number, winner in enumerate(("left", "tie", "right")):
        arena.battle(x, y, winner, voter="ann", texts=(f"x{number}", f"y{number}"))
    with arena.registry.write() as session:
        thumbs.give(session, session.query(Reply).filter_by(text="x2").one().id, "ann", False)
    with arena.registry.read() as session:
        votes = {row["battle_id"]: row for row in csv.DictReader(votes_csv(session, arena.rules))}
        whole = list(map(json.loads, arena_preferences_jsonl(session)))
        own = list(map(json.loads, preferences_jsonl(session, x)))
        (thumb,) = feedback(session, x)
    expected = [("left", "x0"), ("right", "y2")]
    assert [(votes[r["battle_id"]]["winner"], r["chosen"][0]["content"]) for r in whole] == expected
    assert [(votes[r["battle_id"]]["winner"], r["chosen"]) for r in own] == expected
    assert thumb.battle_id == own[1]["battle_id"]


def test_a_group_with_a_note_and_a_prefill_is_trained_on_as_it_was_said(registry, tmp_path):
    def turns(guest, host):
        return (
            Turn(sender="Otto", message=f"Sit, {guest}.", role="bot"),
            Turn(sender=guest, message="Thanks.", role="user"),
            Turn(sender="System", message=f"{host} is asleep.", role="system"),
        )

    arena, history = ArenaBuilder(registry), turns("Priya", "Marek")
    chat = ChatRequest(bot_name="Ines", user_name="Marek", chat_history=history, prefill="Priya,")
    arena.battle(arena.admit("x"), arena.admit("y"), "left", texts=(" eat.", " go."), chat=chat)
    with registry.read() as session:
        (file := tmp_path / "pairs.jsonl").write_text("".join(arena_preferences_jsonl(session)))
    (pair,) = read_preferences(file)
    assert (pair.chosen, pair.rejected, pair.chat.bot_name) == ("User, eat.", "User, go.", "Ines")
    assert [(pair.chat.role_of(t), t.sender, t.message) for t in pair.chat.chat_history] == [
        (turn.role, turn.sender, turn.message) for turn in turns("User", "User")
    ]
