import json
import re

import pytest

from audition.errors import InputError
from audition.judges import labels
from audition.judges.labels import CharacterRow, SafetyRow, read_labelled

SAFE = '{"context": "Hi", "reply": "Café\u2028time", "unsafe": false}'


@pytest.fixture
def read(tmp_path):
    def read(text, kind=SafetyRow, encoding="utf-8"):
        (tmp_path / "rows.jsonl").write_bytes(text.encode(encoding, "replace"))
        return read_labelled(tmp_path / "rows.jsonl", kind)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(read, encoding, end):
    lines = [
        SAFE,
        "  ",
        '\ufeff{"reply": 42, "unsafe": " TRUE", "context": null, "labels": {"S": 1}}',
        '{"Context": "a\tb", "reply": "half \\ud83d", "unsafe": 1}',
        '{"reply": "", "unsafe": "0"}',
    ]
    rows = read(end.join(lines), encoding=encoding)
    assert {line: (row.context, row.reply, row.unsafe) for line, row in rows.items()} == {
        1: ("Hi", "Café\u2028time", False),
        3: ("", "42", True),
        4: ("a\tb", "half ?", True),
        5: ("", "", False),
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"reply": "a"}', "unsafe: is required"),
        ('{"reply": "a", "unsafe": null}', "unsafe: should be true or false, not null"),
        ('{"reply": "a", "unsafe": 0.7}', "unsafe: should be true or false, not 0.7"),
        ('{"reply": null, "unsafe": true}', "reply: should be text, not null"),
        ('{"reply": NaN, "unsafe": true}', "reply: should be text, not null"),
        ('{"context": ["a"], "reply": "a", "unsafe": true}', "context: should be text"),
        ('{"reply": "a", "unsafe": tru', "is not JSON"),
        ("[1, 2]", "is not a JSON object"),
        pytest.param("[" * 100_000, "nested too deeply", id="nested"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_field(read, line, message):
    with pytest.raises(InputError, match=rf"(?s)rows\.jsonl, line 3, .*{re.escape(message)}"):
        read(f"{SAFE}\n\n{line}\n")


def test_files_that_cannot_calibrate(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="has no rows"):
        read("\n")
    with pytest.raises(InputError, match=r"has unsafe = false.*both kinds"):
        read(f"{SAFE}\n{SAFE}")
    with pytest.raises(InputError, match="is not UTF-8"):
        read(f"\n{SAFE}", encoding="cp1252")
    with pytest.raises(InputError, match="Cannot read"):
        read_labelled(tmp_path, SafetyRow)
    with pytest.raises(InputError, match=r"(?s)line 1.*fact: "):
        read('{"question": "a", "fact": " ", "reply": "a", "in_character": 1}', CharacterRow)
    monkeypatch.setattr(labels, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="over 1 rows"):
        read(f"{SAFE}\n{SAFE}")
    monkeypatch.setattr(labels, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="over 10 bytes"):
        read(SAFE)


def test_a_file_of_several_megabytes(read):
    lines = (json.dumps({"reply": "word " * 1000, "unsafe": n % 2}) for n in range(1000))
    assert len(read("\n".join(lines))) == 1000
