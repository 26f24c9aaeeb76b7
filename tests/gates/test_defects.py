import pytest

from audition.gates.defects import find_defects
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
    assert find_defects([reply], MAREN) == [defect]


def test_a_stock_reply_is_a_defect_wherever_it_is_used():
    found = find_defects(["A goat.", "a goat!", "Pancakes.", "A GOAT"], MAREN)
    assert [defect is not None for defect in found] == [True, True, False, True]
