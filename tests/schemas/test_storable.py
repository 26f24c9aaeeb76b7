"""PostgreSQL's text and jsonb hold no NUL, and UTF-8 no half of a surrogate pair."""

import pytest

from audition.errors import InputError
from audition.schemas.parsing import parse_spec
from audition.schemas.spec import Spec
from audition.settings.pipeline import Limits


@pytest.mark.parametrize("bad", ["\0", "\ud800"])
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("stopping_words", lambda bad: ["\n", f"a{bad}"]),
        ("stopping_words", lambda bad: bad),
        ("stopping_words", lambda bad: f'["\\u{ord(bad):04x}"]'),
        ("formatter", lambda bad: {"memory_template": "{memory}" + bad}),
        ("formatter", lambda bad: {"response_template": f"{{a{bad}}}"}),
        ("reward_formatter", lambda bad: f'{{"response_template": "\\u{ord(bad):04x}"}}'),
        ("model_repo", lambda bad: f"/models/a{bad}"),
        ("reward_repo", lambda bad: f"/models/a{bad}"),
        ("model_name", lambda bad: f"a{bad}b"),
        ("revision", lambda bad: f"a{bad}b"),
        ("top_k", lambda bad: f"1{bad}"),
    ],
)
def test_it_is_refused_in_words_that_can_be_stored(field, value, bad):
    fields = {"model_repo": "a/b", "generation_params": {"top_k": 2}, field: value(bad)}
    with pytest.raises(InputError, match=field) as raised:
        parse_spec(fields, Limits(), folders=True)
    assert bad not in str(raised.value)


def test_the_refusal_names_the_character():
    with pytest.raises(InputError, match=r"stopping_words\.0: holds a NUL character"):
        parse_spec({"model_repo": "a/b", "stopping_words": ["\0"]}, Limits())


def test_a_spec_that_was_stored_with_one_still_opens():
    stored = {
        "model_repo": "a/b",
        "formatter": {"response_template": "\0"},
        "generation_params": {"stopping_words": ["\0"]},
    }
    assert Spec.model_validate(stored).generation_params.stopping_words == ("\0",)
