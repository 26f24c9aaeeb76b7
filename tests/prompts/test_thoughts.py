import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audition.gates.topics import _CONTROL_TOKEN
from audition.prompts.thoughts import (
    CLOSING,
    CLOSING_TAGS,
    OPENING,
    TAG,
    ThoughtFilter,
    without_thoughts,
)


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("<think>\nHm.\n</think>\n\nYes.", "Yes."),
        ("\n<|channel>thought\nHm.<channel|>Yes.", "Yes."),
        ("<|channel|>analysis<|message|>Hm.assistant<|channel|>final<|message|>Yes.", "Yes."),
        ("Hm.\n</think>\nYes.", "Yes."),
        ("Well. <thinking>Hm.</thinking> Yes.\nNo.", "Well. Yes.\nNo."),
        ("<think>Is <reasoning>this</reasoning> it?\nSo.</think>Yes.", "Yes."),
        ("<think><think>Hm.</thinking>Yes.", "Yes."),
        ("Oh well <think> Hm. </think> yes.", "Oh well yes."),
        ("Oh well <think>Hm, if", "Oh well "),
        ('I could say "no."</think>Yes.', "Yes."),
        ("[THINK]Hm, if", ""),
        ("Yes. ◁think▷Hm", "Yes. "),
        (" I think 1 < 2 [so] <b>, <th", " I think 1 < 2 [so] <b>, <th"),
    ],
)
def test_what_is_left_of_a_text(text, reply):
    assert without_thoughts(text) == reply


@pytest.mark.parametrize(
    "text",
    [
        "Some models write a <think> tag, or [THINK], first.",
        "Type `<reasoning>` to begin.",
        'It ends at "</think>", and </thought> is another.',
    ],
)
def test_a_tag_that_a_sentence_mentions_stays(text):
    assert without_thoughts(text) == text


_PIECES = st.sampled_from(["<think>", "</think>", "[THINK]", "[/THINK]", "<", "[", " ", "\n", "a"])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(_PIECES).map("".join), st.integers(1, 9))
def test_it_is_the_same_however_the_text_arrives(text, step):
    growing = ThoughtFilter()
    for start in range(0, len(text), step):
        growing.add(text[start : start + step])
    growing.finish()
    assert growing.text == without_thoughts(text)
    opening = OPENING.search(growing.text)
    assert not (opening and CLOSING.search(growing.text, opening.end()))
    first = TAG.search(growing.text)
    assert first is None or growing.text[: first.start()].endswith("a ")  # a mention


def test_a_judged_reply_can_hold_no_tag_that_would_end_the_judges_thought():
    assert all(_CONTROL_TOKEN.search(tag) for tag in CLOSING_TAGS.values())
