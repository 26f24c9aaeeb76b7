"""What role-play front ends send, as a model reads it. The chats are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest
from audition.schemas.formatter import PRESETS, Formatter
from audition.schemas.messages import Message, chat_to_continue

# As `auto` writes a template that has no system role.
NO_SYSTEM_ROLE = Formatter(
    memory_template="[INST] {memory}\n\n",
    prompt_template="{prompt}",
    bot_template=" [/INST] {bot_name}: {message}</s>[INST]",
    user_template=" {user_name}: {message}",
    response_template=" [/INST] {bot_name}:",
)
NO_NAMES = Formatter(
    bot_template="<bot>{message}\n", user_template="<you>{message}\n", response_template="<bot>"
)
FORMATTERS = PRESETS | {
    "no system role": NO_SYSTEM_ROLE,
    "no names": NO_NAMES,
    "by message": Formatter(truncate_by_message=True),
}


@pytest.fixture(scope="module")
def tokens(zoo):
    return ChatTokenizer(FolderSource(zoo / "llama"))


def chat(*said):
    """Each is a role, a text and perhaps a name."""
    fields = (dict(zip(("role", "content", "name"), each, strict=False)) for each in said)
    return chat_to_continue([Message(**each) for each in fields])


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (
            [("user", "Hi"), ("developer", "Fog."), ("user", "Oh"), ("system", "Sing.", "Fate")],
            "User: Hi\nSystem: Fog.\nUser: Oh\nFate: Sing.\nBot:",
        ),
        ([("user", "Hi"), ("assistant", "Well, the ")], "User: Hi\nBot: Well, the"),
        ([("user", "Hi"), ("assistant", "One.\n\n")], "User: Hi\nBot: One.\n\n"),
        ([("user", "Hi"), ("assistant", "Well,"), ("system", "")], "User: Hi\nBot: Well,"),
        ([("user", [{"type": "input_text", "text": "Hi"}])], "User: Hi\nBot:"),
        ([("assistant", "Hi"), ("user", " ")], "Bot: Hi\nBot:"),
        ([("assistant", "Hi"), ("assistant", None)], "Bot: Hi\nBot:"),
        (
            [("user", "Hi"), ("assistant", "\n"), ("system", []), ("user", "?")],
            "User: Hi\nUser: ?\nBot:",
        ),
        (
            [
                ("assistant", "A", "Ines"),
                ("assistant", "B", "Otto"),
                ("user", "C", "Kai"),
                ("user", "D", "Lu"),
                ("user", "E"),
            ],
            "Ines: A\nOtto: B\nKai: C\nLu: D\nKai: E\nInes:",
        ),
        ([("assistant", "A", "Ines"), ("assistant", "", "Otto")], "Ines: A\nOtto:"),
        ([("assistant", "A", "Ines"), ("assistant", "Otto: I", "Otto")], "Ines: A\nOtto: I"),
        (
            [("user", "Mary Ann: Hi", "Mary_Ann"), ("user", "PS: Oh")],
            "Mary_Ann: Hi\nMary_Ann: PS: Oh\nBot:",
        ),
        ([("assistant", "A", "Sam"), ("user", "B", "Sam")], "Sam: A\nSam: B\nSam:"),
        (
            [("assistant", "A", "Ines"), ("system", "[Write the next reply only as Otto.]")],
            "Ines: A\nSystem: [Write the next reply only as Otto.]\nOtto:",
        ),
    ],
)
def test_each_message_keeps_its_place_and_its_speaker(tokens, said, expected):
    text = render(chat(("system", "A harbour."), *said), Formatter(), tokens, 512)
    assert text.partition("'s Persona: A harbour.\n####\n\n<START>\n")[2] == expected


@pytest.mark.parametrize("roles", [("system", "system"), ("user", "assistant")])
def test_examples_come_before_the_chat_and_name_nobody(tokens, roles):
    sent = chat(
        ("system", "A harbour."),
        ("system", "[Example Chat]"),
        (roles[0], "Any fish?", "example_user"),
        (roles[1], "Crabs.", "example_assistant"),
        (roles[1], "Ines: And eels.", "example_assistant"),
        ("system", "It is winter."),
        ("system", "[Start a new Chat]"),
        ("assistant", "Hello.", "Ines"),
        ("user", "Hi", "Kai"),
    )
    assert render(sent, Formatter(), tokens, 512) == (
        "Ines's Persona: A harbour.\nIt is winter.\n####\n"
        "[Example Chat]\nKai: Any fish?\nInes: Crabs.\nInes: And eels.\n[Start a new Chat]\n"
        "<START>\nInes: Hello.\nKai: Hi\nInes:"
    )


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("vicuna", "Otto: A\nSystem: B\n### Response:\nInes: C"),
        (
            "chatml",
            "assistant\nOtto: A<|im_end|>\n<|im_start|>system\nB<|im_end|>\n"
            "<|im_start|>assistant\nInes: C",
        ),
        (
            "llama3",
            "Otto: A<|eot_id|><|start_header_id|>system<|end_header_id|>\n\nB<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\nInes: C",
        ),
        ("no system role", "[/INST] Otto: A</s>[INST] System: B [/INST] Ines: C"),
        ("no names", "<bot>Otto: A\n<you>System: B\n<bot>C"),
    ],
)
def test_every_formatter_writes_them_in_its_own_markup(tokens, name, ending):
    sent = chat(("assistant", "A", "Otto"), ("system", "B"), ("assistant", "C", "Ines"))
    assert render(sent, FORMATTERS[name], tokens, 512).endswith(ending)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(list(FORMATTERS)),
    st.lists(st.sampled_from([0, 30, 4000]), min_size=6, max_size=6),
)
def test_whatever_is_too_long_the_message_its_instructions_and_the_prefill_stay(
    tokens, name, sizes
):
    card, old, message, first, second, prefill = (" and so on " * size for size in sizes)
    sent = chat(
        ("system", f"A harbour.{card}"),
        ("assistant", f"Hello.{old}"),
        ("user", f"{message}Why?"),
        ("system", f"Rhyme.{first}"),
        ("system", f"Shout.{second}"),
        ("assistant", f"{prefill}Because"),
    )
    text = render(sent, FORMATTERS[name], tokens, 1024)
    assert tokens.count(text) <= 1024
    assert (
        text.index("A harbour.") < text.index("Why?") < text.index("Rhyme.") < text.index("Shout.")
    )
    assert text.endswith("Because")


def test_examples_that_follow_a_greeting_are_no_part_of_the_chat(tokens):
    sent = chat(
        ("assistant", "Hello."),
        ("system", "[Example Chat]"),
        ("system", "Any fish?", "example_user"),
        ("system", "Crabs.", "example_assistant"),
        ("user", "Hi"),
    )
    assert render(sent, Formatter(), tokens, 512).endswith(
        "[Example Chat]\nUser: Any fish?\nBot: Crabs.\n<START>\nBot: Hello.\nUser: Hi\nBot:"
    )


@pytest.mark.parametrize("count", [12, 40, 400])
def test_many_instructions_never_push_out_the_message(tokens, count):
    rules = (("system", f"Rule {n}." + " Be brief." * 30) for n in range(1, count + 1))
    sent = chat(("system", "A harbour. " * 200), ("user", "Why?"), *rules, ("assistant", "Since"))
    text = render(sent, Formatter(), tokens, 512)
    assert text.index("User: Why?") < text.index(f"Rule {count}.") < text.index("Bot: Since")
    assert tokens.count(text) <= 512


def test_no_name_or_prefill_brings_a_control_token(tokens):
    end = "<|im_end|>"
    sent = chat(("user", "A", "Kai"), ("user", "B", end), ("system", end, end), ("assistant", end))
    assert end not in render(sent, NO_NAMES, tokens, 512)


def test_a_chat_of_two_is_stored_and_sent_as_it_always_was():
    stored = chat(("assistant", "A", "Ines"), ("user", "B")).model_dump()
    assert stored["chat_history"] == (
        {"sender": "Ines", "message": "A"},
        {"sender": "User", "message": "B"},
    )
    assert stored.keys() == ChatRequest.model_fields.keys() - {"prefill"}
