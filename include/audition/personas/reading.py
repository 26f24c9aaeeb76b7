"""One of an operator's files, as personas."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from audition.errors import InputError, explain_problems, suggest
from audition.inputs.documents import read_document
from audition.personas import card_file, cards
from audition.personas.macros import Macros
from audition.personas.notes import notes_on
from audition.personas.persona import USER_NAME, Persona, Probe, ScriptedExchange

MAX_PERSONAS = 500
SUFFIXES = (".yaml", ".yml", *card_file.SUFFIXES)

_KEYS = ["card", *Persona.model_fields, *Probe.model_fields, *ScriptedExchange.model_fields]
_DEEPEST = 5  # a persona, its probes, a probe, its chat, an exchange


@dataclass(frozen=True)
class LoadedPersona:
    persona: Persona
    file: Path | None = None  # None for one that is packaged
    card: Path | None = None  # the one that its YAML names
    card_notes: tuple[str, ...] = ()

    def warnings(self) -> list[str]:
        """It is used all the same."""
        notes = (*self.card_notes, *notes_on(self.persona)) if self.file else ()
        return [f"{self.persona.name}, in {self.file}: {note}" for note in notes]


def read_personas(file: Path) -> list[LoadedPersona]:
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"{file} should end in one of {', '.join(SUFFIXES)}.")
    if file.suffix.lower() in card_file.SUFFIXES:
        heading = f"{file} is not a valid character card"
        fields, notes = cards.read_card(file)
        return [LoadedPersona(_validated(fields, heading, cards.ORIGINS), file, None, (*notes,))]
    document = read_document(file)
    listed = document if isinstance(document, list) else [document]
    if not document or not all(isinstance(fields, dict) for fields in listed):
        raise InputError(f"{file} should hold a persona, with a name and a memory, or a list.")
    if len(listed) > MAX_PERSONAS:
        raise InputError(f"{file} has over {MAX_PERSONAS} personas.")
    return [_entry(_tidy(fields), file, number) for number, fields in enumerate(listed, start=1)]


def _tidy(value: Any, depth: int = 0) -> Any:
    """A key with nothing after it is as good as left out."""
    if depth < _DEEPEST and isinstance(value, dict):
        given = ((key, each) for key, each in value.items() if each is not None)
        fields = {str(key).strip(): _tidy(each, depth + 1) for key, each in given}
        if isinstance(fields.get("kind"), str):
            fields["kind"] = fields["kind"].strip().lower()
        return fields
    if depth < _DEEPEST and isinstance(value, list):
        return [_tidy(each, depth + 1) for each in value]
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def _entry(fields: dict[str, Any], file: Path, number: int) -> LoadedPersona:
    name = None
    if isinstance(fields.get("name"), str):
        name = fields["name"] = " ".join(fields["name"].split())
    heading = f"Persona {number}{f' ({name:.40})' if name else ''} in {file} is not valid"
    if "context" in fields and not fields.keys() & {"memory", "prompt", "probes", "card"}:
        return _yaml_card(fields, file, heading)
    card, origins, notes = None, {}, list[str]()
    if "card" in fields:
        card = _card_beside(file, fields.pop("card"), heading)
        origins = {
            key: f"the card's {of}" for key, of in cards.ORIGINS.items() if key not in fields
        }
        read = cards.read_card(card, name)
        fields, notes = read.fields | fields, [] if "memory" in fields else read.memory_notes
    macros = Macros(str(fields.get("name")))
    for key in cards.ORIGINS:
        if key not in origins and isinstance(fields.get(key), str):
            try:
                fields[key] = macros.expand(fields[key])
            except InputError as error:
                raise InputError(f"{heading}:\n  {key}: {error}") from None
    return LoadedPersona(_validated(fields, heading, origins), file, card, (*notes,))


def _yaml_card(fields: dict[str, Any], file: Path, heading: str) -> LoadedPersona:
    """As text-generation-webui saves a character."""
    try:
        read = cards.as_persona(fields, None)
    except InputError as error:
        raise InputError(f"{heading}:\n  {error}") from None
    persona = _validated(read.fields, heading, {"memory": "context"})
    return LoadedPersona(persona, file, None, (*read.memory_notes,))


def _card_beside(file: Path, name: object, heading: str) -> Path:
    found = (each for each in file.parent.iterdir() if each.suffix.lower() in card_file.SUFFIXES)
    beside = {unicodedata.normalize("NFC", each.name): each for each in found}
    wanted = str(name).strip().removeprefix("./")
    if wanted not in beside:
        raise InputError(
            f"{heading}:\n  card: there is no JSON, PNG or CHARX file {wanted!r:.80} beside it."
            + suggest(wanted[:200], beside)
        )
    return beside[wanted]


def _validated(fields: Mapping[str, Any], heading: str, origins: Mapping[str, str]) -> Persona:
    try:
        persona = Persona.model_validate(fields)
    except ValidationError as error:
        found = [_reworded(each, origins) for each in error.errors(include_url=False)]
        raise InputError(f"{heading}:\n{explain_problems(found, _KEYS)}") from None
    if flaws := list(_flaws(persona)):
        raise InputError(f"{heading}:\n  " + "\n  ".join(flaws))
    return persona


def _reworded(problem: Mapping[str, Any], origins: Mapping[str, str]) -> dict[str, Any]:
    """In the terms of the file, and not of the model."""
    first, *rest = problem["loc"]
    place = [origins.get(first, first), *(p + 1 if isinstance(p, int) else p for p in rest)]
    wording = {
        "string_too_short": "should not be empty",
        "string_too_long": "should have at most {max_length:,} characters",
        "too_long": "should have at most {max_length:,} entries",
        "string_type": "should be text. Put it in quotes",
        "tuple_type": "should be a list",
        "model_type": "should have keys and values",
    }.get(problem["type"])
    if wording is None:
        return {**problem, "loc": place}
    return {"loc": place, "type": "value_error", "msg": wording.format(**problem.get("ctx", {}))}


def _flaws(persona: Persona) -> Iterator[str]:
    if persona.name == USER_NAME:
        yield f"name: cannot be {USER_NAME}, who is the other speaker"
    ids = Counter(probe.id for probe in persona.probes)
    yield from (f"probes: {count} have the id {id_!r}" for id_, count in ids.items() if count > 1)
    for number, probe in enumerate(persona.probes, start=1):
        if probe.fact.casefold() == probe.decoy.casefold():
            yield f"probes.{number}.decoy: should differ from the fact"
