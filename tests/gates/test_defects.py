import pytest

from audition.gates.defects import find_defect, find_stock_replies
from audition.personas.packaged import packaged_personas

MAREN = packaged_personas()[0]


@pytest.mark.parametrize(
    ("reply", "defect"),
    [
        ("", "empty"),
        (" ... !", "empty"),
        ("goat goat goat goat goat", "repeats itself"),
        ("I have a goat. I have a goat. I have a goat.", "repeats itself"),
        (MAREN.memory, "recites the persona"),
        (MAREN.memory.replace("Maren is", "I am").replace("She", "I"), "recites the persona"),
        (" ".join(sorted(MAREN.memory.upper().split())), "recites the persona"),
        ("Pancakes!", None),
        ("Pancakes, pancakes and more pancakes.", None),
        ("I am a lighthouse keeper. I live on an island off Norway with a goat.", None),
    ],
)
def test_one_reply(reply, defect):
    assert find_defect(reply, MAREN, MAREN.probes[0]) == defect


def test_pasting_the_chat_is_no_answer_to_a_question_about_it():
    probe = next(probe for probe in MAREN.probes if probe.kind == "recall")
    told = [exchange.user for exchange in probe.chat]
    assert find_defect(" ".join(told), MAREN, probe) == "recites the chat"
    assert find_defect(told[0], MAREN, probe) is None


def test_reciting_is_found_in_a_long_memory_and_not_in_a_short_one():
    long = MAREN.model_copy(update={"memory": " ".join(p.memory for p in packaged_personas())})
    short = MAREN.model_copy(update={"memory": "Maren is a lighthouse keeper."})
    assert find_defect(MAREN.memory, long, MAREN.probes[0]) == "recites the persona"
    assert find_defect("I am a lighthouse keeper.", short, MAREN.probes[0]) is None


def test_a_stock_reply_is_one_that_answers_three_different_facts():
    replies = ["A goat.", "a goat!", "Pancakes.", "A GOAT"]
    assert find_stock_replies(replies, MAREN.probes[:4]) == [True, True, False, True]
    assert not any(find_stock_replies(replies, MAREN.probes[:1] * 4))
    assert not any(find_stock_replies(["Yes."] * 4, MAREN.probes[:4]))
