"""A short, seeded fuzz run of each parser of people's text. Only InputError may come out."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from audition.arena.vote_file import read_votes
from audition.cli.source import SubmissionSource
from audition.errors import InputError
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.parsing import parse_spec
from audition.schemas.spec import Spec
from audition.settings import load_settings
from audition.settings.pipeline import Limits

ROUNDS = 400
PIECES = [
    *"{}[]()<>,:;=@/\\'\"#&*!|?%~.-_ \t\r\n\x00\x1b\x85\xa0\ufeff\u2028\udcff01é🙂",
    *("\\n", "\\u", "\\ud800", "<<: ", "*a", "&a ", "!!", "? ", "- ", "---\n", "..", "//"),
    *("null", "true", "NaN", "1e999", "9" * 30, "9" * 5000, "[" * 2000, "{memory}", "{message}"),
]
VARIANTS = (Path(__file__).parents[1] / "examples/variants.yaml").read_text()
RECORD = """{"submission_id": "a-b_v1", "status": "deployed", "model_repo": "a/b", "best_of": 2,
"language_model": "a/b", "model_revision": "c0ffee", "quantization": {"scheme": "fp8"},
"generation_params": {"best_of": 2, "stopping_words": ["\\n"]}, "formatter": {"bot_template":
"{message}"}}"""


class Characters:
    count = staticmethod(len)
    escape_special_tokens = staticmethod(str)

    def starts(self, text):
        return list(range(len(text)))


def mutated(text, rng):
    for _ in range(rng.randint(1, 3)):
        start, other = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        new = rng.choice(["", text[other : other + 9], rng.choice(PIECES), rng.choice(PIECES)])
        text = text[:start] + new + text[start + rng.choice([0, 0, 1, 4]) :]
    return text


def use(fields):
    """What is accepted must also survive being stored, sent to a gateway and rendered."""
    spec = parse_spec(fields, Limits(), folders=True)
    assert Spec.model_validate_json(spec.model_dump_json()) == spec
    assert parse_spec(spec.model_dump(mode="json"), Limits(), folders=True) == spec
    render(
        ChatRequest(chat_history=[Turn(sender="x", message="y")]), spec.formatter, Characters(), 999
    )


def submit(text, *assignments):
    source = SubmissionSource(text, list(assignments))
    for entry in source.entries:
        use(source.fields(entry))


def saved(name, text):
    file = Path(name)
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text.encode(errors="surrogateescape"))
    return file


PARSERS = {
    "templates": (
        lambda text: use({"model_repo": "a/b", "formatter": {"bot_template": text}}),
        ["<|im_start|>{bot_name}: {message}\\n", "{{{user_name}: {message} }}\n"],
    ),
    "typed formatters": (
        lambda text: use({"model_repo": "a/b", "formatter": text}),
        ['{"memory_template": "{memory}\\n", "truncate_by_message": true}', "chatml"],
    ),
    "sources": (
        submit,
        ["own/er@refs/pr/3", "https://huggingface.co/a/b/blob/v%2F1/config.json?x#y", "~/a.yml"],
    ),
    "--set": (
        lambda text: submit("a/b", text),
        ["top_k=40", "temperature=0.5", 'stopping_words=["\\n", "#"]', "stopping_words=\\nYou:"],
    ),
    "YAML": (
        lambda text: submit(str(saved("s.yaml", text))),
        [VARIANTS.split(".\n", 1)[1], RECORD],
    ),
    "JSON": (lambda text: submit(str(saved("s.json", text))), [RECORD]),
    "votes": (
        lambda text: read_votes(saved("v.csv", text), str),
        ['Title\nleft,right,winner,x\r\na,"b, c",left,1\nb,a,tie,"2\n3"\n'],
    ),
    "votes as JSON": (
        lambda text: read_votes(saved("v.json", text), str, style=True, cluster_by="voter"),
        [
            '[{"model_a": "a", "model_b": "b", "winner": "tie", "judge": 1, "response_a": ["x"],\n'
            '"response_b": [{"role": "assistant", "content": [{"text": "y"}]}], "a": [{}]}]'
        ],
    ),
    "settings": (
        lambda text: saved("home/audition.toml", text) and load_settings(),
        ["reward_repo = 'hf.co/a/b'\n[stress]\nrequests = 3\n[personas]\nfolder = '/a'\n"],
    ),
}


@pytest.mark.parametrize("name", PARSERS)
def test_only_input_errors_come_out(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (parse, samples), rng, accepted = PARSERS[name], random.Random(name), 0
    for _ in range(ROUNDS):
        text = mutated(rng.choice(samples), rng)
        with suppress(InputError):
            try:
                parse(text)
            except Exception as error:
                error.add_note(f"The input was {text!r:.2000}")
                raise
            accepted += 1
    assert 0 < accepted < ROUNDS, "the run should reach both sides of the parser"
