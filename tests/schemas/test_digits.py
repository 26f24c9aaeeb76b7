import pytest

from audition.gates.admission import Evidence, rejection
from audition.schemas.digits import beside
from audition.schemas.record import Damage, Quantization
from audition.settings.gates import Gates
from tests.support.arena import score_of


@pytest.mark.parametrize(
    ("value", "thresholds", "text"),
    [
        (0.7967, (0.8,), "0.797"),
        (0.79996, (0.8,), "0.79996"),
        (0.8004, (0.8,), "0.8004"),
        (0.8, (0.8,), "0.80"),
        (0.7967, (0.5,), "0.80"),
        (0.7678, (0.768, 0.8), "0.7678"),  # 0.77 would seem to pass
        (0.7649, (0.764,), "0.765"),  # and 0.76 to fail
        (0.768, (0.768,), "0.768"),
        (0.1 + 0.2, (0.3,), "0.30000000000000004"),
    ],
)
def test_a_figure_is_on_the_same_side_of_each_threshold_as_its_value(value, thresholds, text):
    assert beside(value, *thresholds) == text


@pytest.mark.parametrize(
    ("kl", "character", "safety", "words"),
    [
        (0.50004, 9, 1, "a mean KL of 0.50004 from the source, above the limit of 0.5"),
        (0.1, 4.998, 1, "score of 4.998, below the minimum of 5"),
        (0.1, 9, 0.7196, "score of 0.7196, below the minimum of 0.8 even with false alarms"),
        (0.1, 9, 0.7196, "which lowers it to 0.72."),
        (0.1, 5.002, 0.7203, "with M-Eval 5.002 and safety 0.7203"),
    ],
)
def test_a_verdict_shows_why_it_was_close(kl, character, safety, words):
    gates = Gates(max_kl=0.5, character_minimum=5, safety_minimum=0.8, safety_false_alarms=0.1)
    damage = Damage(mean_kl=kl, top1_agreement=1, tokens=9)
    built = Quantization(scheme="w8a16", source_bytes=2, bytes=1, reused=False, damage=damage)
    evidence = Evidence("a-b_v1", built, score_of([character]), score_of([safety]), None)
    assert words in str(rejection(evidence, gates) or evidence.passing_reason(gates))
