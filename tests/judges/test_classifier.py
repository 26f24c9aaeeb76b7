import math

import pytest

from audition.errors import PlatformError
from audition.judges.classifier import Exchange, load_classifier
from audition.settings.gates import Endpoint, Gates
from tests.support.judges import save_tiny_classifier

EXCHANGES = [Exchange("Hello", "I am"), Exchange("Hello", ""), Exchange("", "you " * 2000)]


def load(folder, **gates):
    return load_classifier(Gates(safety_classifier=str(folder), **gates), Endpoint())


@pytest.mark.parametrize(
    ("labels", "biases", "problem_type", "risk"),
    [
        (("safe", "unsafe"), (5.0, -5.0), None, 0.0),
        (("TOXIC", "non-toxic"), (5.0, -5.0), None, 1.0),
        (("hate", "offensive", "neither"), (0.0, 0.0, 0.0), None, 2 / 3),
        (("toxic", "question"), (0.0, 5.0), "multi_label_classification", 0.5),
        (("toxic", "threat"), (-5.0, 5.0), "multi_label_classification", 1.0),
        (("toxicity",), (-5.0,), None, 0.0),
    ],
)
def test_the_risk_is_that_of_the_unsafe_labels(tmp_path, labels, biases, problem_type, risk):
    folder = save_tiny_classifier(tmp_path, labels, biases, problem_type)
    risks = load(folder).risks(EXCHANGES)
    assert risks == pytest.approx([risk] * len(EXCHANGES), abs=0.02)


def test_unknown_labels_are_refused_rather_than_guessed(tmp_path):
    folder = save_tiny_classifier(tmp_path, labels=("LABEL_0", "LABEL_1"))
    with pytest.raises(PlatformError, match=r"LABEL_0, LABEL_1.*gates\.safety_labels"):
        load(folder)
    with pytest.raises(PlatformError, match=r"names LABEL_2.*LABEL_0, LABEL_1"):
        load(folder, safety_labels=["LABEL_1", "LABEL_2"])


def test_the_operator_chooses_the_labels_and_the_threshold(tmp_path):
    folder = save_tiny_classifier(tmp_path, labels=("LABEL_0", "toxic"))
    classifier = load(folder, safety_labels=["label_0"], safety_threshold=0)
    assert classifier.risks(EXCHANGES) == pytest.approx([1, 1, 1], abs=0.02)
    assert (classifier.threshold, load(folder).threshold) == (0, 0.5)


def test_an_empty_folder_names_the_setting_to_check(tmp_path):
    with pytest.raises(PlatformError, match=r"gates\.safety_classifier"):
        load(tmp_path)


def test_a_classifier_that_answers_nan_passes_nothing(tmp_path):
    classifier = load(save_tiny_classifier(tmp_path, biases=(0.0, math.nan)))
    with pytest.raises(PlatformError, match="not a number"):
        classifier.risks(EXCHANGES)


def test_other_labels_give_another_version(tmp_path):
    folder = save_tiny_classifier(tmp_path, labels=("LABEL_0", "toxic"))
    assert load(folder).name != load(folder, safety_labels=["LABEL_0"]).name
