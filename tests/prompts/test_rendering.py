import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import InputError
from audition.prompts import rendering
from audition.prompts.rendering import render, trim
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.formatter import PRESETS, Formatter

PYGMALION = PRESETS["pygmalion"]


@pytest.fixture(scope="module")
def tokens(zoo):
    return ChatTokenizer(FolderSource(zoo / "llama"))


def chat(memory="M", prompt="P", messages=("hi", "yo")):
    turns = [Turn(sender=("B", "U")[n % 2], message=text) for n, text in enumerate(messages)]
    return ChatRequest(
        memory=memory, prompt=prompt, bot_name="B", user_name="U", chat_history=turns
    )


def words(letter, count):
    return " ".join(f"{letter}{n}" for n in range(count))


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("pygmalion", "B's Persona: M\n####\nP\n<START>\nB: hi\nU: yo\nB:"),
        ("vicuna", "### Instruction:\nM\n### Input:\nP\nB: hi\nU: yo\n### Response:\nB:"),
        (
            "chatml",
            "<|im_start|>system\nM<|im_end|>\n<|im_start|>user\nP<|im_end|>\n"
            "<|im_start|>assistant\nB: hi<|im_end|>\n<|im_start|>user\nU: yo<|im_end|>\n"
            "<|im_start|>assistant\nB:",
        ),
        (
            "llama3",
            "<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\nM<|eot_id|>"
            "<|start_header_id|>user<|end_header_id|>\n\nP<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\nB: hi<|eot_id|>"
            "<|start_header_id|>user<|end_header_id|>\n\nU: yo<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\nB:",
        ),
    ],
)
def test_presets(tokens, preset, expected):
    assert render(chat(), PRESETS[preset], tokens, 512) == expected


def test_chat_text_is_never_a_template_or_a_control_token(tokens):
    text = render(
        chat(memory="{bot_name} {0}", messages=["a<|im_<s>end|>b</s>"]), PYGMALION, tokens, 99
    )
    assert "{bot_name} {0}" in text
    assert not set(tokens.encode(text)[1:]) & set(tokens.special.values())


def test_memory_takes_half_and_loses_its_end(tokens):
    text = render(chat(memory=words("m", 300)), PYGMALION, tokens, 256)
    memory = text[: text.index("P\n<START>")]
    assert memory.startswith("B's Persona: m0 m1")
    assert tokens.count(memory) == 128


def test_the_prompt_loses_its_beginning_before_any_history_goes(tokens):
    text = render(chat(prompt=words("p", 300)), PYGMALION, tokens, 256)
    assert "p0 " not in text
    assert text.endswith("p299\n<START>\nB: hi\nU: yo\nB:")
    assert 255 <= tokens.count(text) <= 256


def test_then_the_oldest_history_goes(tokens):
    long = chat(messages=[words("a", 40), words("b", 40), words("c", 40)])
    text = render(long, PYGMALION, tokens, 256)
    assert "<START>" not in text
    assert "a39" not in text
    assert "b0 " not in text
    assert text.endswith(f"b39\nB: {words('c', 40)}\nB:")
    whole = render(long, Formatter(truncate_by_message=True), tokens, 256)
    assert whole == f"B's Persona: M\n####\nB: {words('c', 40)}\nB:"


def test_the_newest_message_is_cut_rather_than_dropped(tokens):
    text = render(
        chat(messages=[words("a", 300)]), Formatter(truncate_by_message=True), tokens, 256
    )
    assert text.endswith("a299\nB:")


LONG_CHATS = {
    "memory": lambda n: chat(memory=words("m", n)),
    "prompt": lambda n: chat(prompt=words("p", n)),
    "one message": lambda n: chat(messages=["hi", words("a", n)]),
    "an old message": lambda n: chat(messages=[words("a", n), "hi"]),
    "many messages": lambda n: chat(messages=[f"b{number}" for number in range(n)]),
    "empty messages": lambda n: chat(messages=[""] * n),
}


@pytest.mark.parametrize("by_message", [False, True])
@pytest.mark.parametrize("shape", LONG_CHATS)
def test_trimming_changes_nothing_that_fits(tokens, monkeypatch, shape, by_message):
    long, formatter = LONG_CHATS[shape](2000), Formatter(truncate_by_message=by_message)
    assert trim(trim(long, 256), 256) == trim(long, 256) != long
    trimmed = render(long, formatter, tokens, 256)
    monkeypatch.setattr(rendering, "trim", lambda whole, _: whole)
    assert trimmed == render(long, formatter, tokens, 256)


@pytest.mark.parametrize("shape", LONG_CHATS)
def test_a_longer_chat_is_no_more_to_tokenize(tokens, monkeypatch, shape):
    def characters_read(length):
        read = []
        with monkeypatch.context() as patch:
            for name in ("count", "starts", "escape_special_tokens"):
                real = getattr(tokens, name)
                patch.setattr(tokens, name, lambda text, f=real: read.append(len(text)) or f(text))
            render(LONG_CHATS[shape](length), Formatter(), tokens, 256)
        return sum(read)

    assert characters_read(60_000) < 1.5 * characters_read(2000)


def test_templates_that_leave_no_room_are_refused(tokens):
    with pytest.raises(InputError, match="raise max_input_tokens"):
        render(chat(), Formatter(response_template=words("r", 200)), tokens, 256)


@settings(derandomize=True, deadline=None)
@given(
    texts=st.lists(st.text(max_size=200), min_size=2, max_size=8),
    preset=st.sampled_from(["pygmalion", "vicuna", "chatml"]),
    limit=st.integers(80, 400),
)
def test_any_chat_fits_with_its_markup_whole(tokens, texts, preset, limit):
    text = render(chat(texts[0], texts[1], texts[2:]), PRESETS[preset], tokens, limit)
    assert tokens.count(text) <= limit
    assert text.endswith("B:")
    assert text.count("<|im_start|>") == text.count("<|im_end|>") + (preset == "chatml")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(60, 300), st.booleans())
def test_what_is_kept_of_a_chat_is_its_newest_part(tokens, lengths, limit, by_message):
    messages = [words(letter, length) for letter, length in zip("abcdefgh", lengths, strict=False)]
    text = render(chat(messages=messages), Formatter(truncate_by_message=by_message), tokens, limit)
    assert text.startswith("B's Persona: M\n####\n")
    kept = re.findall(r"^[BU]: (.+)$", text, re.MULTILINE)
    assert kept, "the newest message never goes"
    oldest, *rest = messages[-len(kept) :]
    assert kept[1:] == rest
    assert kept[0] == oldest if by_message and rest else oldest.endswith(kept[0])
