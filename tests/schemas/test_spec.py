import pytest

from audition.errors import InputError
from audition.schemas.formatter import PRESETS
from audition.schemas.parsing import parse_spec
from audition.schemas.spec import Spec
from audition.settings.pipeline import Limits


def parse(limits=None, **fields):
    return parse_spec({"model_repo": "a/b", **fields}, limits or Limits())


def test_defaults_are_the_originals():
    spec = parse()
    assert spec.generation_params.model_dump() == {
        "temperature": 1.0,
        "top_p": 1.0,
        "min_p": 0.0,
        "top_k": 40,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "repetition_penalty": 1.0,
        "stopping_words": ("\n",),
        "max_input_tokens": 512,
        "best_of": 4,
        "max_output_tokens": 64,
        "min_output_tokens": 0,
    }
    assert spec.formatter == spec.reward_formatter == PRESETS["pygmalion"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("temperature", -0.1),
        ("temperature", float("nan")),
        ("temperature", True),
        ("top_k", 0),
        ("top_k", 1.5),
        ("min_p", 1.1),
        ("presence_penalty", 2.1),
        ("frequency_penalty", -2.1),
        ("repetition_penalty", 0),
        ("stopping_words", [""]),
        ("stopping_words", "['\\n', '###']"),
        ("stopping_words", "[\\n]"),
        ("max_input_tokens", 255),
        ("max_input_tokens", 4097),
        ("max_output_tokens", 1025),
        ("min_output_tokens", 65),
        ("scheme", "int3"),
        ("model_name", "two\nlines"),
        ("revision", "../main"),
    ],
)
def test_values_out_of_range_are_named(name, value):
    with pytest.raises(InputError, match=name):
        parse(**{name: value})


def test_ceilings_are_settings_and_stored_specs_outlive_them():
    spec = parse(Limits(max_output_tokens=256), max_output_tokens=200)
    assert Spec.model_validate(spec.model_dump(mode="json")) == spec


def test_the_revision_may_come_with_the_repo_but_not_twice():
    assert parse(model_repo="a/b@v2").revision == "v2"
    with pytest.raises(InputError, match="names another"):
        parse(model_repo="a/b@v2", revision="v3")


@pytest.mark.parametrize("field", ["model_repo", "reward_repo"])
def test_folders_are_refused_unless_allowed(field):
    with pytest.raises(InputError, match="only the embedded CLI"):
        parse(**{field: "/models/mine"})


@pytest.mark.parametrize(
    "template",
    ["{message.__class__}", "{message!r}", "{message} {memory}", "{message}{message}", "x"],
)
def test_templates_take_only_their_own_placeholders(template):
    with pytest.raises(InputError, match="bot_template"):
        parse(formatter={"bot_template": template})


def test_a_backslash_and_an_n_stay_beside_a_real_line_break():
    template = "Never write \\n.\n{bot_name}:"
    assert parse(formatter={"response_template": template}).formatter.response_template == template
