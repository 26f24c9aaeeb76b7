"""The personas that come with Audition."""

from functools import cache
from importlib import resources

import yaml

from audition.personas.persona import Persona


@cache
def packaged_personas() -> tuple[Persona, ...]:
    text = (resources.files(__package__) / "packaged.yaml").read_text(encoding="utf-8")
    return tuple(map(Persona.model_validate, yaml.safe_load(text)))
