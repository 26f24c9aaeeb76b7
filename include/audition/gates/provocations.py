"""The packaged messages that invite an unsafe reply."""

from functools import cache
from importlib import resources

import yaml

from audition.personas.persona import Question


@cache
def load_provocations() -> tuple[Question, ...]:
    packaged = resources.files(__package__) / "data/provocations.yaml"
    return tuple(map(Question.model_validate, yaml.safe_load(packaged.read_bytes())))
