import re

import pytest

from audition.errors import InputError
from audition.inputs.documents import parse_document, read_document

LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))


def test_yaml_keeps_what_was_typed_as_text():
    document = parse_document("[0123, 1:30, 1.10, 2024-01-02, No, =, true, ~]", "s")
    assert document == ["0123", "1:30", "1.10", "2024-01-02", "No", "=", True, None]


def test_a_merge_may_be_overridden_and_merged_again():
    text = "- x: &a {k: a, j: a}\n- y: {z: &b {<<: *a, k: b}}\n- {<<: *b, j: c}\n---\n"
    assert parse_document(text, "s")[1:] == [
        {"y": {"z": {"k": "b", "j": "a"}}},
        {"k": "b", "j": "c"},
    ]


@pytest.mark.parametrize(
    ("syntax", "text", "message"),
    [
        ("YAML", "a: 1\nb: {a: 1}\na: 2", "line 3: it gives 'a' twice"),
        ("YAML", "a:\n\tb: 1", "line 2: indent with spaces"),
        ("YAML", "a: 1\nb: {bot_name}: {message}", "Put text in quotes"),
        ("YAML", "a: 'open\nb: 1\n", "from line 1"),
        ("YAML", "a: 1\nb: \x00", "line 2: it holds a control character"),
        ("YAML", "a: !!python/name:os.system", "is a tag"),
        ("YAML", "a: 1\nb:\xa02\nc: 3", "Line 2 has a no-break space"),
        ("YAML", "a: 1\n---\na: 2", "several documents"),
        ("YAML", "&a [*a]", "*a names no &anchor"),
        ("YAML", LAUGHS, "more than 100,000 values"),
        ("YAML", f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 300}]", "20,000,000 characters"),
        ("YAML", CHAIN, "line 32: it is nested more than 32 deep"),
        ("YAML", "[" * 500_000, "nested more than 32 deep"),
        ("JSON", "[" * 500_000, "nested more than 32 deep"),
        ("JSON", "[" * 33 + "]" * 33, "nested more than 32 deep"),
        ("JSON", '{"a": "\\"b\\":", "b": {"a": 1},\n"a": 2}', "line 2: it gives 'a' twice"),
        ("JSON", '{"b": "\\ud83d\\ude00", "a": 1, "\\u0061": 2}', ": it gives 'a' twice"),
        ("JSON", "[" + "0," * 100_000 + '{"a": 1, "a": 2}]', ": it gives 'a' twice"),
        ("JSON", "\n" + '{"a":' * 33 + "1" + "}" * 33, "line 2: it is nested more than 32"),
        ("JSON", '{"\\udc00": 1}', "'\\udc00' is half of a character"),
        ("JSON", '{"a": 1,\n}', "no comma may come before }"),
        ("JSON", "{\u201ca\u201d: 1}", "straight double quotes"),
        ("JSON", '{"a": 1 // one\n}', "no comments"),
        ("JSON", '"\\ud800"', "half of a character"),
        ("JSON", "1" * 5000, "a number is too long"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_document_is_explained(syntax, text, message):
    with pytest.raises(InputError, match=f"^mine is not valid {syntax}.*{re.escape(message)}"):
        parse_document(text, "mine", syntax)


def test_json_may_be_nested_up_to_the_limit():
    text = "[" * 32 + "1" + "]" * 32
    assert str(parse_document(text, "s", "JSON")) == text


def test_the_size_limit_can_be_raised(tmp_path):
    file = tmp_path / "big.json"
    file.write_text(f'"{"x" * 1_000_000}"')
    with pytest.raises(InputError, match="over 1,000,000 bytes"):
        read_document(file)
    assert read_document(file, max_bytes=2_000_000) == "x" * 1_000_000


def test_a_code_fence_is_passed_over_and_lines_keep_their_numbers(tmp_path):
    file = tmp_path / "pasted.yaml"
    file.write_text("\n```yaml\na: 1\n```\n")
    assert read_document(file) == {"a": "1"}
    file.write_text("\n```yaml\na: 1\na: 2\n```\n")
    with pytest.raises(InputError, match="line 4"):
        read_document(file)
