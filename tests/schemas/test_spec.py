import json
import re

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


def test_every_problem_is_in_one_message():
    with pytest.raises(InputError) as caught:
        parse(model_repo="not a repo", temprature=1, top_p=0, best_of=17, formatter="chatlm")
    message = str(caught.value)
    assert len(message.splitlines()) == 6
    for part in ("model_repo", "mean temperature?", "top_p", "at most 16", "mean chatml?"):
        assert part in message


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


def test_a_form_sends_blanks_and_text():
    templates = json.dumps({"response_template": "> "})
    spec = parse(revision="", top_k=None, stopping_words='["\\n", "###"]', formatter=templates)
    assert spec.revision is None
    assert parse(model_name=" My\u00a0model ").model_name == "My model"
    assert parse(generation_params={"top_k": None}).generation_params.top_k == 40
    assert spec.generation_params.stopping_words == ("\n", "###")
    assert spec.formatter.response_template == "> "
    assert parse(stopping_words="[INST]").generation_params.stopping_words == ("[INST]",)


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


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ({"temperature": " 0.5\xa0", "top_k": "7"}, {"temperature": 0.5, "top_k": 7}),
        ({"scheme": " FP8", "revision": " ", "formatter": "\t"}, {"scheme": "fp8"}),
        ({"model_name": "Cafe\u0301"}, {"model_name": "Caf\xe9"}),
        ({"model_repo": "a/b@v2", "revision": "v2 "}, {"revision": "v2"}),
        ({"reward_repo": "https://huggingface.co/c/d/tree/v1 "}, {"reward_repo": "c/d@v1"}),
        ({"top_k": "7", "generation_params": {"top_k": 7}}, {"top_k": 7}),
        *(({"stopping_words": words}, {}) for words in ("\n", r" \n ", r'"\n"', [r"\n"])),
        ({"stopping_words": r'"\n", "a, b"'}, {"stopping_words": ["\n", "a, b"]}),
        ({"formatter": {"bot_template": r"{bot_name}: {message}\n"}}, {}),
    ],
)
def test_fields_as_people_type_them(typed, clean):
    assert parse(**typed) == parse(**clean)


def test_a_backslash_and_an_n_stay_beside_a_real_line_break():
    template = "Never write \\n.\n{bot_name}:"
    assert parse(formatter={"response_template": template}).formatter.response_template == template


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"Top-P": 1}, "Did you mean top_p?"),
        ({"top_p ": 1}, "'top_p ': unknown key. Did you mean top_p?"),
        ({"max_new_tokens": 9}, "Did you mean max_output_tokens?"),
        ({"generation_params": {"formatter": "chatml"}}, "It belongs at the top level."),
        ({"bot_template": "{message}"}, "It belongs under formatter or reward_formatter."),
        ({"formatter": {"bot_templte": "{message}"}}, "Did you mean bot_template?"),
        ({"reward_model": "c/d"}, "Did you mean reward_repo?"),
        ({"top_k": 1, "generation_params": {"top_k": 2}}, "1 at the top level and 2 under"),
        ({"temperature": "0,7"}, "not '0,7'"),
        ({"stopping_words": r"\n, ###"}, "should be a JSON list"),
        ({"stopping_words": "[\u201c###\u201d]"}, "should be a JSON list"),
        ({"formatter": {"bot_template": "{{message}}"}}, "write {message}, not '{{message}}'"),
        ({"formatter": {"response_template": "{ bot_name }:"}}, "write {bot_name}"),
        ({"formatter": {"response_template": "x" * 4001}}, "at most 4000 characters"),
        ({"formatter": '{"bot_template": "a", "bot_template": "b"}'}, "'bot_template' twice"),
        ({"formatter": "{" + " " * 100_000 + "}"}, "at most 100,000 characters"),
        ({"model_repo": "https://huggingface.co/datasets/a/b"}, "the Hub's datasets"),
    ],
)
def test_a_mistake_is_named(fields, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse(**fields)
