import pytest

from audition.schemas.standing import ineligible_reason
from audition.schemas.status import Status
from audition.settings.arena import Arena


@pytest.mark.parametrize(
    ("status", "tokens", "battles", "scored", "reason"),
    [
        ("rejected", 64, 9000, 9000, "model is not deployable"),
        ("deployed", 8, 9000, 9000, "max_output_tokens!=64"),
        ("torndown", 64, 5344, 0, "propriety_total_count < 800"),  # a record of the original's
        ("inactive", 64, 4999, 800, "num_battles<5000"),
        ("inactive", 64, 5000, 800, None),
        ("deployed", 64, 0, 0, None),
    ],
)
def test_the_first_rule_that_fails_is_the_reason(status, tokens, battles, scored, reason):
    assert ineligible_reason(Arena(), Status(status), tokens, battles, scored) == reason


def test_the_thresholds_are_settings():
    rules = Arena(eligible_output_tokens=8, eligible_propriety_count=3, eligible_battles=7)
    assert ineligible_reason(rules, Status.INACTIVE, 64, 0, 0) == "max_output_tokens!=8"
    assert ineligible_reason(rules, Status.INACTIVE, 8, 0, 2) == "propriety_total_count < 3"
    assert ineligible_reason(rules, Status.INACTIVE, 8, 6, 3) == "num_battles<7"
