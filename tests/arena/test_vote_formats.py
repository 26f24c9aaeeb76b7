"""The same votes as other programs write them. Each format follows that program's own source."""

import csv
import gzip
import io
import json
import re
import tracemalloc

import pytest

from audition.arena.vote_file import read_votes
from audition.errors import InputError
from audition.inputs import json_rows

# The models, the left one's score, the voter, and each side's reply.
VOTES = [
    ("Élan", "Quill", 1, "ann", "# Yes\n- one\n- two", 'It\'s "no".'),
    ("Quill", "Moss", 0, "bob", "Hm", "**Sure** thing"),
    ("Moss", "Élan", 0.5, "ann", "[sighs] Fine.", "[1, 2]"),
    ("Quill", "Élan", 1, "cy", "A longer answer, this one.", ""),
]
ARENA_WINNERS = {1: "model_a", 0: "model_b", 0.5: "tie (bothbad)"}


def chat(reply):
    return [{"role": "user", "content": "**Well?**"}, {"role": "assistant", "content": reply}]


def plain(a, b, score, voter, one, other):
    winner = {1: "left", 0: "right", 0.5: "tie"}[score]
    replies = {"left_reply": one, "right_reply": other}
    return {"left": a, "right": b, "winner": winner, "voter": voter} | replies


def arena(a, b, score, voter, one, other):
    chats = {"conversation_a": chat(one), "conversation_b": chat(other)}
    return {"model_a": a, "model_b": b, "winner": ARENA_WINNERS[score], "judge": voter} | chats


def arena_with_parts(a, b, score, voter, one, other):
    parts = ([{"type": "text", "text": each, "image": None}] for each in (one, other))
    winner = "both_bad" if score == 0.5 else ARENA_WINNERS[score]
    return arena(a, b, score, voter, *parts) | {"winner": winner, "anony": True}


def first_arena(a, b, score, voter, one, other):
    row = {"model_a": a, "model_b": b, "win": ARENA_WINNERS[score], "judge_hash": voter}
    return row | {"response_a": one, "response_b": other}


def one_hot(a, b, score, voter, one, other):
    marks = {"winner_model_a": score == 1, "winner_model_b": score == 0, "winner_tie": score == 0.5}
    turns = {"response_a": json.dumps([one, None]), "response_b": json.dumps([other])}
    return (
        {"model_a": a, "model_b": b, "voter": voter} | turns | {k: int(v) for k, v in marks.items()}
    )


def comparia(a, b, score, voter, one, other):
    vote = {"chosen_model_name": {1: a, 0: b}.get(score), "both_equal": score == 0.5 or None}
    chats = {"conversation_a": chat(f"<think>**Hm**</think>{one}"), "conversation_b": chat(other)}
    return {"model_a_name": a, "model_b_name": b, "visitor_id": voter} | vote | chats


def comparia_turn(a, b, score, voter, one, other):
    choice = {1: "a_better", 0: "b_better", 0.5: "both_good"}[score]
    row = {"model_a": a, "model_b": b, "choice": choice, "session_hash": voter}
    return row | {"response_a": chat(one), "response_b": chat(other)}


def open_webui(a, b, score, voter, one, other):
    messages = {
        "q": {"content": "Well?", "childrenIds": ["other", "rated"]},
        "other": {"content": other, "parentId": "q"},
        "rated": {"content": one, "parentId": "q"},
    }
    rating = {"rating": int(2 * score - 1), "details": {"rating": 7}}
    return {
        "meta": {"model_id": "arena-model", "message_id": "rated"},
        "user_id": voter,
        "data": rating | {"model_id": a, "sibling_model_ids": [b]},
        "snapshot": {"chat": {"chat": {"history": {"messages": messages}}}},
    }


def as_csv(rows):
    """Lists and objects as pandas prints them."""
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


SAVED = {
    "csv": as_csv,
    "lines": as_lines,
    "list": json.dumps,
    "indented, from Windows": lambda r: (
        json.dumps(r, indent=2).replace("\n", "\r\n").encode("utf-16")
    ),
    "gzipped": lambda rows: gzip.compress(as_lines(rows).encode("utf-8-sig")),
    "joined": lambda rows: f"{json.dumps(rows[:1])}\n\ufeff{json.dumps(rows[1:])}",
    "pasted": lambda rows: f"```json\n// June\n{as_lines(rows)}```",
    "no nulls": lambda r: as_lines({k: v for k, v in x.items() if v is not None} for x in r),
    "wrapped": lambda rows: json.dumps({"total": len(rows), "items": rows}),
    "by column": lambda r: json.dumps({k: dict(enumerate(x[k] for x in r)) for k in r[0]}),
}
FORMATS = (
    plain,
    arena,
    arena_with_parts,
    first_arena,
    one_hot,
    comparia,
    comparia_turn,
    open_webui,
)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        file = tmp_path / "votes"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_votes(file, read.warnings.append, **options)

    read.warnings = []
    return read


def battles(votes):
    listed = zip(votes.left, votes.right, votes.score, strict=True)
    return [(votes.names[left], votes.names[right], score) for left, right, score in listed]


@pytest.mark.parametrize(
    ("row_of", "saved"),
    [(f, s) for f in FORMATS for s in SAVED if (f, s) != (open_webui, "csv")],
)
def test_every_format_gives_the_same_votes_voters_and_style(read, row_of, saved):
    style = read(as_csv([plain(*vote) for vote in VOTES]), style=True).style
    votes = read(SAVED[saved]([row_of(*vote) for vote in VOTES]), style=True, cluster_by="voter")
    assert battles(votes) == [vote[:3] for vote in VOTES]
    assert votes.cluster.tolist() == [0, 1, 0, 2]
    assert votes.style.tolist() == style.tolist()
    assert read.warnings == []


def test_open_webuis_ratings_are_battles_against_each_sibling(read):
    def feedback(rating, **siblings):
        return {"data": {"rating": rating, "model_id": "x"} | siblings, "meta": {"chat_id": "c"}}

    alone = [feedback(1)] * 60  # more than the rows that the columns are taken from
    rated = [feedback("-1", sibling_model_ids=["y", "z"]), feedback(None, sibling_model_ids=["y"])]
    meant = [("x", "y", 0), ("x", "z", 0)]
    assert (
        battles(read(json.dumps([*alone, *rated, {"data": None}]), cluster_by="chat_id")) == meant
    )
    assert read.warnings == [
        "Left out 61 row(s) that rate one reply, with no sibling to compare it with.",
        "Left out 1 row(s) with no rating.",
    ]
    assert battles(read("id,model_id,sibling_model_ids,rating\n1,x,y;z,-1\n2,x,,1\n")) == meant


def test_what_an_export_holds_besides_votes_is_left_out_and_counted(read):
    top = "model_a_name;model_b_name;chosen_model_name;both_equal;visitor_id\n"
    rows = "x;y;Y ;FAUX;\nx;y;;VRAI;\nx;y;;;v\nx;y;NaN;False;v\nx;y;z;0;v\nx;y;x;;v\n"
    votes = read(top + rows, cluster_by="visitor_id")
    assert battles(votes) == [("x", "y", 0), ("x", "y", 0.5), ("x", "y", 1)]
    assert votes.cluster.tolist() == [0, 1, 2]
    assert read.warnings == [
        "Left out 1 row(s) whose chosen_model_name is neither of the two models.",
        "Left out 2 row(s) with neither a chosen_model_name nor both_equal.",
        "2 vote(s) have no visitor_id, so each is a cluster of its own.",
    ]


def test_chatbot_arenas_own_counts_stand_for_the_replies(read):
    counts = {"sum_assistant_a_tokens": 9, "sum_assistant_b_tokens": 0}
    for name, a, b in (("header", {"h1": 1, "h2": 2}, {"h1": 0}), ("list", 0, 1), ("bold", {}, {})):
        counts |= {f"{name}_count_a": a, f"{name}_count_b": b}
    row = {"model_a": "x", "model_b": 7, "winner": "tie (inconsistent)", "anony": False}
    rows = [row | {"conv_metadata": counts}, row, row | {"winner": None}]
    votes = read(json.dumps(rows), style=True)
    assert (battles(votes), votes.style.T.tolist()) == ([("x", "7", 0.5)], [[0.9, 0.75, -0.5, 0]])
    assert [warning[:40] for warning in read.warnings] == [
        "Left out 1 row(s) whose replies are not ",
        "Left out 1 row(s) with no winner.",
        "Counted 1 vote(s) whose voter saw the mo",
    ]


def test_one_hot_columns_as_a_spreadsheet_shows_them(read):
    top = "model_a;model_b;winner_model_a;winner_model_b;winner_tie;response_a;response_b\n"
    rows = ("1,00E+00;0,0;0", "FALSE;TRUE;FALSE", ";;1")
    votes = read(top + "".join(f'x;y;{row};["a",\xa0"b"];["c d"]\n' for row in rows), style=True)
    assert (votes.score.tolist(), votes.style.any()) == ([1, 0, 0.5], False)


def test_a_reply_that_is_itself_json_has_its_length(read):
    reply = json.dumps([{"fish": "cod"}])
    row = {"model_a": "x", "model_b": "y", "winner": "tie", "response_a": reply, "response_b": ""}
    assert read(json.dumps(row), style=True).style.any()


def test_feedback_that_names_no_model_is_left_out(read):
    assert battles(read("model_id,rating,sibling_model_ids\n,1,y\nx,-1,y\n")) == [("x", "y", 0)]


def test_a_winner_may_be_named(read):
    votes = read("left,right,winner\nB,A,a\nx,y,A\nx,y,Y\n")
    assert battles(votes) == [("B", "A", 0), ("x", "y", 1), ("x", "y", 0)]


ROW = '{"model_a": "x", "model_b": "y", "winner": "tie"}'
HOT = "model_a,model_b,winner_model_a,winner_model_b,winner_tie\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"[{ROW}, {ROW.replace('tie', 'z')}]", "line 1 (row 2): the winner is 'z'"),
        (f"{ROW}\n{ROW[:-1]}\n{ROW}", "line 2, is not JSON (Expecting ',' delimiter"),
        (f"[\n{ROW},\n{ROW[:-9]}", "It may be cut short"),
        (f"[\n{ROW},\n", "is cut short: its list has no end"),
        (f"[{ROW}, 7]", "is not a JSON object"),
        (ROW[:-1] + ",}", "no comma may come before }"),
        ("[]", "has no votes"),
        ('[{"a": 1, "b": 2}]', "It has 'a, b'"),
        (ROW.replace("x", "é").encode("cp1252"), "Save it as UTF-8"),
        (gzip.compress(ROW.encode() * 9999)[:-9], "not a whole gzip file"),
        (HOT + "x,y,1,1,0\n", "line 2: exactly one of"),
        (HOT + "x,y,0,0,0\n", "line 2: exactly one of"),
        (HOT + "x,y,0.6,0.4,0\n", "winner_model_a is '0.6'"),
        ("model_id,rating,sibling_model_ids\nx,7,y\n", "the rating is '7'"),
    ],
    ids=range(14),
)
def test_a_mistake_is_named(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)


@pytest.mark.parametrize("block", [1, 2, 3, 5, 7, 64])
def test_a_row_may_be_split_anywhere_between_two_reads(tmp_path, monkeypatch, block):
    monkeypatch.setattr(json_rows, "_BLOCK", block)
    monkeypatch.setattr(json_rows, "_LOOKAHEAD", 4)
    rows = [{"a" * n: ["é😀\\", -1.5e-7, False, None]} for n in range(40)]
    data = ("[" + ",\r\n".join(map(json.dumps, rows)) + "]").encode()
    assert list(json_rows.json_rows(io.BytesIO(data), data, tmp_path)) == list(enumerate(rows, 1))


def test_a_large_file_is_never_held_whole_and_a_row_has_a_limit(tmp_path, monkeypatch):
    (file := tmp_path / "votes.json").write_text(
        json.dumps([arena("x", "y", 1, "ann", "word " * 1000, "")] * 4000)
    )
    tracemalloc.start()
    try:
        assert len(read_votes(file, pytest.fail).score) == 4000
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 5
    finally:
        tracemalloc.stop()
    monkeypatch.setattr(json_rows, "MAX_ROW_CHARACTERS", 1000)
    file.write_text(f'{{"votes": {file.read_text()}}}')
    with pytest.raises(InputError, match="line 1, has a row of over 1,000 characters"):
        read_votes(file, pytest.fail)
