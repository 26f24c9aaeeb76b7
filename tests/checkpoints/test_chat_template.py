import json
import re
from datetime import UTC, datetime

import pytest
from transformers import AutoTokenizer

from audition.checkpoints import chat_template
from audition.checkpoints.chat_template import auto_formatter, markup_warning, read_chat_template
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import InputError
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.formatter import PRESETS, Formatter
from audition.schemas.resolving import is_same_submission, resolved_spec
from audition.schemas.spec import Spec
from tests.support.chat_templates import TEMPLATES
from tests.support.models import edit_json, save_tokenizer
from tests.support.real_models import CHAT_MODEL, fetch
from tests.support.serving import check

AUTO = Spec(model_repo="a/b", formatter="auto")
SAID = ["Bot: Hello.", "User: Who are you?", "Bot: Ines.", "User: Since when?"]
CHAT = ChatRequest(
    memory="A keeper.",
    prompt="A storm.",
    chat_history=[Turn(sender=s.split(": ")[0], message=s.split(": ")[1]) for s in SAID],
)
ENDS_OF_TURN = {
    "llama 3": "<|eot_id|>",
    "llama 3 with a date": "<|eot_id|>",
    "llama 2": "</s>",
    "gemma": "<end_of_turn>",
    "mistral": "</s>",
    "qwen": "<|im_end|>",
    "phi": "<|end|>",
    "phi that drops the system message": "<|end|>",
    "zephyr": "</s>",
    "plain words": "USER:",
}
NO_SYSTEM_ROLE = {"gemma", "mistral", "phi that drops the system message"}


@pytest.fixture
def read(tmp_path):
    return lambda template: read_chat_template(
        FolderSource(save_tokenizer(tmp_path, chat_template=template))
    )


def as_transformers_writes(folder, system_role=True):
    first = [("system", "A keeper."), ("user", "A storm.")]
    if not system_role:
        first = [("user", "A keeper.\n\nA storm.")]
    turns = [*first, *zip(["assistant", "user"] * 2, SAID, strict=True)]
    return AutoTokenizer.from_pretrained(folder).apply_chat_template(
        [{"role": role, "content": content} for role, content in turns],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
    )


@pytest.mark.parametrize("family", TEMPLATES)
def test_auto_writes_a_chat_as_transformers_does(read, tmp_path, family):
    template = read(TEMPLATES[family])
    spec = auto_formatter(AUTO, template)
    ours = render(CHAT, spec.formatter, ChatTokenizer(FolderSource(tmp_path)), 4096)
    theirs = as_transformers_writes(tmp_path, family not in NO_SYSTEM_ROLE)
    undated = [re.sub(r"Today is .*", "", text) for text in (ours, theirs)]
    assert undated[0] in (undated[1] + "Bot:", undated[1] + " Bot:")
    assert spec.generation_params.stopping_words == ("\n", ENDS_OF_TURN[family])
    assert markup_warning(spec.formatter, template) is None
    assert "`formatter: auto`" in markup_warning(PRESETS["pygmalion"], template)


@pytest.mark.parametrize("senders", ["UUB", "BBU", "BUBU" * 20, "UBU" * 20, ""])
def test_speakers_alternate_in_any_chat_where_the_template_demands_it(read, tmp_path, senders):
    formatter = read(TEMPLATES["mistral"]).formatter
    history = [Turn(sender={"U": "User", "B": "Bot"}[s], message="Hello there.") for s in senders]
    chat = CHAT.model_copy(update={"chat_history": history})
    prompt = render(chat, formatter, ChatTokenizer(FolderSource(tmp_path)), 256)
    markup = "".join(re.findall(r"\[/?INST\]|</s>", prompt))
    assert re.fullmatch(r"(\[INST\]\[/INST\]</s>)*\[INST\]\[/INST\]", markup)
    assert ("A storm." in prompt) == (len(senders) < 10)


def test_a_date_is_that_of_preflight(read):
    days = {datetime.now(UTC)}
    formatter = read(TEMPLATES["llama 3 with a date"]).formatter
    days.add(datetime.now(UTC))
    assert any(f"Today is {day:%d %b %Y}." in formatter.memory_template for day in days)


OPENS = TEMPLATES["zephyr"] + "{{ '<think>\n' if add_generation_prompt }}"


def test_auto_closes_a_think_block_that_the_template_opens(read):
    response = read(OPENS).formatter.response_template
    assert response == "<|assistant|>\n<think>\n\n</think>\n\n{bot_name}:"


def chatml_ending(response):
    return PRESETS["chatml"].model_copy(update={"response_template": response})


@pytest.mark.parametrize(
    ("template", "formatter", "warning"),
    [
        (OPENS, "pygmalion", "^This model thinks.*use `formatter: auto`.*max_output_tokens"),
        (OPENS, "auto", None),
        (TEMPLATES["qwen"], "chatml", "^This model thinks.*use `formatter: auto`"),
        (TEMPLATES["qwen"], "auto", None),
        (TEMPLATES["qwen"], chatml_ending("<|im_start|>assistant\n<think></think>"), None),
        (None, chatml_ending("<think>"), "^The formatter opens.*close the block"),
        (TEMPLATES["phi"] + "{{ '[/THINK]' * 0 }}", "auto", r"may think.*put '\[THINK\].*\[/THINK"),
        ("{{ 'Use <thought>.' if enable_thinking }}" + TEMPLATES["phi"], "auto", None),
    ],
    ids=range(8),
)
def test_preflight_warns_of_thinking_until_it_is_turned_off(llama, template, formatter, warning):
    edit_json(llama / "tokenizer_config.json", chat_template=template)
    warnings = check(llama, formatter=formatter).warnings
    assert re.search(warning, warnings[-1]) if warning else warnings == []


def test_a_processors_template_is_read_where_the_tokenizer_has_none(read, tmp_path):
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": TEMPLATES["gemma"]}))
    assert read(None).markup.end_of_turn == "<end_of_turn>"
    assert read(TEMPLATES["phi"]).markup.end_of_turn == "<|end|>"


def test_the_file_wins_over_the_config_and_a_list_gives_its_default(read, tmp_path):
    phi, gemma = (read(TEMPLATES[family]).formatter for family in ("phi", "gemma"))
    tools = {"name": "tool_use", "template": TEMPLATES["gemma"]}
    assert read([tools, {"name": "default", "template": TEMPLATES["phi"]}]).formatter == phi
    assert read([tools]).formatter == gemma
    (tmp_path / "chat_template.jinja").write_text(TEMPLATES["gemma"])
    assert read(TEMPLATES["phi"]).formatter == gemma


def test_special_tokens_may_be_objects_in_the_older_file(tmp_path):
    save_tokenizer(tmp_path, chat_template=TEMPLATES["zephyr"], eos_token=None)
    older = {"eos_token": {"content": "<|stop|>"}}
    (tmp_path / "special_tokens_map.json").write_text(json.dumps(older))
    assert read_chat_template(FolderSource(tmp_path)).markup.end_of_turn == "<|stop|>"


EACH = "{% for m in messages %}<|{{ m.role }}|>BODY{% endfor %}"
FOREVER = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


@pytest.mark.parametrize(
    ("template", "why"),
    [
        (None, "a/b has no chat template"),
        (7, "neither text"),
        ([{"name": "rag", "template": "a"}, {"name": "tools", "template": "b"}], "named default"),
        ("{% for", "cannot be read as Jinja"),
        ("{{ raise_exception('No \x1b[2J') }}", r"with 'No \\x1b"),
        ("{{ messages[-1].content }}", "leaves out"),
        (EACH.replace("BODY", "{{ loop.index }} {{ m.content }}"), "place in the chat"),
        (EACH.replace("BODY", "{{ m.content | tojson }}"), "depends on a message's text"),
        (EACH.replace("BODY", "{bot_name}{{ m.content }}"), "depends on a message's text"),
        (EACH.replace("BODY", "{oops}{{ m.content }}"), "no valid formatter"),
        (EACH.replace("BODY", "\0{{ m.content }}"), "NUL"),
        (EACH.replace("BODY", "{{ '-' * 5000 }}{{ m.content }}"), "over 4,000 characters"),
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ messages.clear() }}", "unsafe"),
        ("{% include 'tokenizer.json' %}", "no loader"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ 'a' * 10**10 }}", "too much memory"),
        (FOREVER, "more than 1 GB or 2 s"),
    ],
    ids=lambda value: str(value)[:20].replace("\0", ""),
)
def test_a_template_that_gives_no_formatter_is_refused_with_what_to_use(
    read, monkeypatch, template, why
):
    monkeypatch.setattr(chat_template, "CPU_SECONDS", 2)
    with pytest.raises(InputError, match=f"{why}.*choose a preset .pygmalion, "):
        auto_formatter(AUTO, read(template))


def test_a_broken_template_is_no_obstacle_to_another_formatter(llama):
    (llama / "chat_template.jinja").write_text("{{ 'a' * 10**10 }}")
    found = check(llama)
    assert (found.warnings, found.model.suggests_auto) == ([], False)


def test_the_warning_goes_by_what_the_template_writes_and_not_by_its_source(read):
    pieces = "{% for m in messages %}{{ '<|im_' + 'start|>' + m.role }}\n{{ m.content }}"
    chatml = read("{# Unlike [INST] #}" + pieces + "{{ '<|im_' + 'end|>' }}\n{% endfor %}")
    assert markup_warning(PRESETS["chatml"], chatml) is None
    reworded = {"bot_template": "<|im_start|>assistant\n{bot_name} says {message}<|im_end|>"}
    assert markup_warning(PRESETS["chatml"].model_copy(update=reworded), chatml) is None
    for field in ("bot_template", "user_template", "response_template"):
        unmarked = PRESETS["chatml"].model_copy(update={field: getattr(Formatter(), field)})
        assert "The chatml preset matches" in markup_warning(unmarked, chatml)
    bare = read("{% for m in messages %}{{ m.content }}\n{% endfor %}")
    assert markup_warning(PRESETS["pygmalion"], bare) is None
    assert markup_warning(PRESETS["chatml"], bare)


def test_a_formatter_may_open_every_reply_as_the_template_opens_the_next(read):
    template = read(TEMPLATES["phi"].replace("'<|assistant|>", "'<|model|>"))
    opening = {"bot_template": "<|model|>\n{bot_name}: {message}<|end|>\n"}
    assert markup_warning(template.formatter, template) is None
    assert markup_warning(template.formatter.model_copy(update=opening), template) is None


def test_preflight_resolves_auto_and_leaves_a_submitters_stopping_words(llama):
    edit_json(llama / "tokenizer_config.json", chat_template=TEMPLATES["phi"])
    assert check(llama).model.suggests_auto
    found = check(llama, formatter="auto")
    assert found.prompt.endswith("here?<|end|>\n<|assistant|>\nInes:")
    assert (found.warnings, found.model.suggests_auto) == ([], False)
    stored = resolved_spec(AUTO, found)
    assert stored.formatter.user_template == "<|user|>\n{user_name}: {message}<|end|>\n"
    assert stored.generation_params.stopping_words == ("\n", "<|end|>")
    assert resolved_spec(stored, check(llama, formatter=stored.formatter)) == stored

    own = {"formatter": "auto", "generation_params": {"stopping_words": ["###"]}}
    assert check(llama, **own).stopping_words == ("###",)
    assert is_same_submission(AUTO, stored)
    assert not is_same_submission(Spec(model_repo="a/b", **own), stored)
    assert not is_same_submission(Spec(model_repo="a/b"), stored)


@pytest.mark.real_models
def test_smollm2s_template_is_chatml_and_gpt2_has_none():
    folder = fetch(CHAT_MODEL)
    found = check(folder, formatter="auto")
    assert (found.formatter, found.stopping_words) == (PRESETS["chatml"], ("\n", "<|im_end|>"))
    ours = render(CHAT, found.formatter, ChatTokenizer(FolderSource(folder)), 512)
    assert ours == as_transformers_writes(folder) + "Bot:"
    with pytest.raises(InputError, match=r"has no chat template.*pygmalion, suits a base model"):
        auto_formatter(AUTO, read_chat_template(FolderSource(fetch("openai-community/gpt2"))))
