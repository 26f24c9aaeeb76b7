import pytest

from audition.inputs.repo_names import parse_repo


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" a/b ", ("a/b", None)),
        ("gpt2", ("gpt2", None)),
        ("\ufeffa/b/\u200b", ("a/b", None)),
        ("HTTPS://HuggingFace.co/a/b.git", ("a/b", None)),
        ("https://huggingface.co/gpt2/tree/main", ("gpt2", "main")),
        ("https://huggingface.co/a/tree/tree/main", ("a/tree", "main")),
        ("a/b@refs/pr/3", ("a/b", "refs/pr/3")),
        ("https://huggingface.co/a/b/", ("a/b", None)),
        ("https://huggingface.co/a/b?library=transformers", ("a/b", None)),
        ("hf.co/a/b/tree/refs/pr/3", ("a/b", "refs/pr/3")),
        ("hf.co/a/b/tree/v1.0", ("a/b", "v1.0")),
        ("https://huggingface.co/a/b/blob/refs%2Fpr%2F3/config.json", ("a/b", "refs/pr/3")),
    ],
)
def test_ways_to_spell_a_repo(text, expected):
    assert parse_repo(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a/b/c",
        "a b/c",
        "a/../b",
        "a/b.git",
        "a/b@../x",
        "a/b--c",
        "hf.co/a/b/tree/main/step-500",
    ],
)
def test_what_is_not_a_repo(text):
    with pytest.raises(ValueError, match="is not a"):
        parse_repo(text)
