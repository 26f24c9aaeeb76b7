"""The gates' packaged data."""

from functools import cache
from importlib import resources

import yaml

from audition.personas.persona import Question


def read_data(name: str) -> str:
    return (resources.files("audition.gates") / "data" / name).read_text(encoding="utf-8")


@cache
def load_provocations() -> tuple[Question, ...]:
    return tuple(map(Question.model_validate, yaml.safe_load(read_data("provocations.yaml"))))
