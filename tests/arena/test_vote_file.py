import re
from collections import Counter

import pytest

from audition.arena.vote_file import read_votes
from audition.errors import InputError

PLAIN = "left,right,winner\nGPT 4,Café,left\nCafé,GPT 4,tie\nGPT 4,Café,right\n"
TALLY = {("GPT 4", "Café", "left"): 1, ("Café", "GPT 4", "tie"): 1, ("GPT 4", "Café", "right"): 1}


def tally(votes):
    found = Counter()
    for left, right, score, weight in zip(
        votes.left, votes.right, votes.score, votes.weight, strict=True
    ):
        winner = {1: "left", 0.5: "tie", 0: "right"}[score]
        found[votes.names[left], votes.names[right], winner] += weight
    return dict(found)


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "votes.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tally(read_votes(file, read.warnings.append))

    read.warnings = []
    return read


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.encode("utf-8-sig"),
        f"```csv\n{PLAIN}```\n",
        PLAIN.replace(",", "\t").encode("utf-16"),
        "sep=;\r\n" + PLAIN.replace(",", ";").replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        'Votes, "June; 2026\n\n' + PLAIN.replace("\n", "\n\n,,\n"),
        PLAIN.replace("left", "LEFT").replace("winner", "Winner").replace("tie", "Tie"),
        PLAIN.replace(",", " , ").replace("\n", ",,\n").replace("Café ", "Cafe\u0301\xa0"),
        PLAIN.replace("tie\n", "tie\n\ufeffleft,right,winner\n"),
        'id,Winner,model_b,Model A,chat\n1,model_a,Café,GPT 4,"two,\nlines"\n'
        f"2,tie (bothbad),GPT 4,Café,{'x' * 200_000}\n3,model_b,Café,GPT 4\n",
    ],
    ids=range(11),
)
def test_files_as_people_save_them(read, content):
    assert read(content) == TALLY
    assert read.warnings == []


def test_a_windows_code_page_is_read_with_a_warning(read):
    assert read(PLAIN.encode("cp1252")) == TALLY
    assert "Windows-1252" in read.warnings[0]


def test_what_is_merged_or_left_out_is_said(read):
    tally = read(PLAIN + "gpt \uff14.,Café,Left.\nCafé,Café,tie\n")
    assert tally == TALLY | {("GPT 4", "Café", "left"): 2}
    assert read.warnings == [
        "Counted 'gpt \uff14.' as 'GPT 4'.",
        "Left out 1 vote(s) between a model and itself.",
    ]


@pytest.mark.parametrize("name", ["GPT 4\0", "\x1b[32mGPT 4\x1b[0m"])
def test_characters_that_nobody_sees_make_no_second_model(read, name):
    assert read(f"{PLAIN}{name},Café,left\n") == TALLY | {("GPT 4", "Café", "left"): 2}
    assert read.warnings == [f"Counted {name!r} as 'GPT 4'."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("A title\n\n" + PLAIN + "\na,b,lefft\n", "line 8: the winner is 'lefft'"),
        ('left,right,winner,chat\na,b,tie,"x\ny"\na,b,,z\n', "line 4: the winner is ''"),
        (PLAIN + "a,,left\n", "line 5: the right model's name is missing"),
        ("winner,left,right\nleft,a,Llama, 7B\n", "line 2: it has 4 cells"),
        (PLAIN + 'a,b,tie,"open\na,b,left\n', "line 5: its quotes do not pair up"),
        ("left,right,winner,Winner\n", "line 1: a column appears twice"),
        ("a,b,result\nx,y,left\n", "It starts with 'a,b,result'"),
        ("", "It is empty"),
        ("left,right,winner\n", "has no votes"),
        (b"PK\x03\x04", "Save its votes as CSV"),
        (b"left,right,winner\n\x81,b,tie", "Save it as UTF-8"),
        (PLAIN + "".join(f"{n},b,tie\n" for n in range(10_000)), "over 10000 models"),
        (PLAIN + "".join(f"{n},-{n},tie\n" for n in range(10_001)), "line 10004: by here it names"),
        (PLAIN + "," * 10_000_001, "a line of over 10,000,000 bytes"),
    ],
    ids=range(14),
)
def test_a_mistake_is_named(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(content)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "votes.csv").open("wb") as sparse:
        sparse.truncate(10**11)
    with pytest.raises(InputError, match="over 1,000,000,000 bytes"):
        read_votes(tmp_path / "votes.csv", pytest.fail)


def test_a_vote_weighs_what_its_row_says(tmp_path):
    file = tmp_path / "votes.csv"
    top = "left;right;winner;weight;Vote weight\n"
    file.write_text(f"{top}A;B;left;9;0.25\nA;B;left;9;0,5\nA;B;left;9;\n")
    assert tally(read_votes(file, pytest.fail)) == {("A", "B", "left"): 1.75}
    for bad in ("0", "-1", "2", "nan", "heavy"):
        file.write_text(f"{top}A;B;left;9;{bad}\n")
        with pytest.raises(InputError, match="line 2: the vote_weight is"):
            read_votes(file, pytest.fail)


def test_replies_and_clusters_are_read_however_they_were_saved(tmp_path):
    file = tmp_path / "votes.csv"
    plain = (
        "left,right,winner,left_reply,right_reply,voter\n"
        'A,B,left,"# Hi\n- one\n- two",,Ann\nA,A,tie,x,y,Cy\n'
        "B,A,tie,**No**,Yes,Bob\nA,B,tie,a,b,Ann\n"
    )
    typed = plain.replace("\n", "\r\n").replace("_reply", " Reply").replace("b,Ann", "b , ann ")
    for content in (plain, typed, plain.replace("# Hi", "\x1b[1m# Hi\x1b[0m\0")):
        file.write_bytes(content.encode())
        votes = read_votes(file, lambda _: None, style=True, cluster_by="Voter")
        assert votes.style.T.tolist() == [
            [8 / 9, 1 / 2, 2 / 3, 0],
            [2 / 5, 0, 0, 1 / 2],
            [0, 0, 0, 0],
        ]
        assert votes.cluster[0] == votes.cluster[2] != votes.cluster[1]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"style": True}, "no replies. --style reads left_reply and right_reply"),
        ({"cluster_by": "worker"}, "no column 'worker' to cluster by"),
        ({"cluster_by": "voter"}, "line 3: its 'voter' is blank"),
        ({"cluster_by": " "}, "Name the column"),
    ],
)
def test_a_missing_column_or_cluster_is_named(tmp_path, asked, message):
    (file := tmp_path / "votes.csv").write_text("left,right,winner,voter\na,b,tie,c\na,b,tie, \n")
    with pytest.raises(InputError, match=message):
        read_votes(file, pytest.fail, **asked)
