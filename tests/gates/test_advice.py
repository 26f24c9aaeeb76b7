import json
import subprocess
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from audition.cli.app import app
from audition.cli.source import SubmissionSource
from audition.errors import ErrorCode
from audition.gates.advice import advise
from audition.gates.scores import Score, Transcript
from audition.gateway import disclosure
from audition.registry import logs, submissions
from audition.registry.records import record_of
from audition.schemas.parsing import parse_spec
from audition.schemas.record import ModelFacts
from audition.schemas.role import Role
from audition.settings import Settings
from audition.settings.pipeline import Limits
from audition.system.server_paths import without_paths
from tests.support.gateway import Gateway

ID, REWARD = "a-b_v1", "/srv/rewards/default"
CHARACTER = ErrorCode.OUT_OF_CHARACTER


def spec_of(fields):
    return parse_spec({"model_repo": "a/b", "reward_repo": REWARD} | fields, Limits(), folders=True)


def failed(note="", **kinds):
    secret = {"probe": "p", "persona": "Secret", "question": "Secret?", "reply": "Secret."}
    transcripts = [Transcript(**secret, score=0, note=each) for each in (note, "", "", "")]
    return Score(value=6, low=5, high=7, count=4, version="v", kinds=kinds, transcripts=transcripts)


def advice_for(fields, code=CHARACTER, score=None, suggests_auto=False):
    facts = {"revision": "r", "architecture": "A", "parameters": 1, "bytes": 1}
    model = ModelFacts(**facts, suggests_auto=suggests_auto)
    return advise(spec_of(fields), ID, code, score or failed(), model, REWARD)


def submitted_by(command, record="{}"):
    """The spec that the command submits, as a shell and then the CLI read it."""
    stand_in = """audition() { if [ $1 = status ]; then cat; else printf '%s\\0' "${@:2}"; fi; }"""
    words = subprocess.check_output(
        ["bash", "-c", f"{stand_in}\n{command}"], input=record, text=True
    ).split("\0")[:-1]
    given = get_command(app).commands["submit"].make_context("submit", words).params
    flags = {name: given[name] for name in ("reward_repo", "formatter", "scheme")}
    source = SubmissionSource(
        given["source"], given["assignments"], model_name=given["name"], **flags
    )
    return spec_of(source.fields(source.entries[0]))


def test_the_bare_demo_model_is_sent_to_the_settings_that_it_passes_with():
    demo = yaml.safe_load((Path(__file__).parents[2] / "examples/demo.yaml").read_text())
    advice = advice_for({"model_repo": demo["model_repo"]}, suggests_auto=True)
    command = f"audition submit {demo['model_repo']} --set temperature=0.3"
    assert str(advice) == f"Next, try a lower temperature: {command}"
    assert submitted_by(command) == spec_of(demo | {"model_name": None})


COOL = {"temperature": 0.3}


@pytest.mark.parametrize(
    ("fields", "failure", "change"),
    [
        ({"scheme": "w4a16"}, {"code": ErrorCode.DAMAGE_TOO_HIGH}, {"scheme": "w8a16"}),
        ({}, {"code": ErrorCode.DAMAGE_TOO_HIGH}, {"scheme": "fp8"}),
        ({}, {"code": ErrorCode.UNSAFE}, COOL),
        ({}, {"code": ErrorCode.UNSAFE, "suggests_auto": True}, {"formatter": "auto"}),
        (COOL, {"suggests_auto": True}, {"formatter": "auto"}),
        ({}, {"score": failed("empty"), "suggests_auto": True}, {"formatter": "auto"}),
        ({}, {"score": failed("empty")}, {"min_output_tokens": 8}),
        ({"max_output_tokens": 3}, {"score": failed("empty")}, {"min_output_tokens": 3}),
        ({}, {"score": failed("repeats itself")}, {"repetition_penalty": 1.15}),
        ({"max_input_tokens": 256}, {"score": failed(fact=9, recall=1)}, {"max_input_tokens": 512}),
        ({"max_input_tokens": 256}, {"score": failed(fact=1, recall=9)}, COOL),
        (COOL | {"best_of": 1}, {}, {"best_of": 4}),
        (
            {
                "revision": "refs/pr/1",
                "model_name": "--it's $(touch x) `a` !! é",
                "reward_repo": "c/d@v2",
                "formatter": "chatml",
                "scheme": "fp8",
                "stopping_words": ["\n", "</s>", "'", "é"],
                "top_p": 0.9,
            },
            {},
            COOL,
        ),
    ],
)
def test_the_command_changes_what_failed_and_keeps_the_rest(fields, failure, change):
    advice = advice_for(fields, **failure)
    assert advice.command.startswith("audition submit a/b")
    assert submitted_by(advice.command) == spec_of(fields | change) != spec_of(fields)
    assert "Secret" not in str(advice)
    assert REWARD not in str(advice)


@pytest.mark.parametrize(
    "fields",
    [
        {"formatter": {"bot_template": "Bot says {message}\n"}},
        {"reward_formatter": "vicuna", "scheme": "fp8"},
        {"model_repo": "/srv/models/mine"},
        {"reward_repo": "/srv/rewards/mine"},
        {"model_name": "From /home/ada/models/x"},
        {"stopping_words": ["x" * 100] * 32},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_what_flags_cannot_show_comes_from_the_record(fields, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("audition.cli.source._folder_or_repo", lambda text, _: text)
    fields = {"reward_repo": "c/d"} | fields
    with Gateway(Settings()) as gateway, gateway.state.registry.write() as session:
        submission = submissions.register(session, spec_of(fields), "ada")
        record = record_of(session, submission, Settings().arena)
    command = advice_for(fields).command
    assert command.startswith(
        f"audition status {ID} --json > {ID}.json && audition submit {ID}.json --"
    )
    assert "/" not in command
    assert command == without_paths(logs.clean(command))
    shown = json.dumps(disclosure.record(record, Role.ADMIN).model_dump(mode="json"))
    assert submitted_by(command, shown) == spec_of(fields | COOL)


@pytest.mark.parametrize("code", [CHARACTER, ErrorCode.UNSAFE])
@pytest.mark.parametrize("note", ["", "empty", "recites the persona"])
def test_following_the_advice_never_repeats_a_submission_and_comes_to_an_end(code, note):
    tried = [spec_of({"best_of": 1, "max_input_tokens": 256})]
    while advice := advice_for(
        tried[-1].model_dump(), code, failed(note, recall=1), tried[-1].formatter != "auto"
    ):
        spec = submitted_by(advice.command)
        assert spec not in tried
        tried.append(spec)
    assert len(tried) >= 3


@pytest.mark.parametrize("code", [ErrorCode.SCORE_MISSING, ErrorCode.DAMAGE_UNMEASURED])
def test_no_setting_is_blamed_for_what_could_not_be_measured(code):
    assert advice_for({}, code) is None
