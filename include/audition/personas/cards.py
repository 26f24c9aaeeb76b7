"""Character cards as personas: V1 to V3, Agnai's own format, and those from before V1."""

import re
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

from audition.errors import InputError
from audition.personas.card_file import read_card_json
from audition.personas.lorebook import read_lore
from audition.personas.macros import Macros
from audition.personas.persona import MAX_PERSONA_TEXT

# What each field of a persona is made of.
ORIGINS = {
    "memory": "description and personality",
    "prompt": "scenario and mes_example",
    "greeting": "first_mes",
}
# As the editors from before V1, text-generation-webui and Agnai write them.
_OTHER_KEYS = {
    "name": ("char_name",),
    "description": ("char_persona", "context"),
    "scenario": ("world_scenario",),
    "first_mes": ("char_greeting", "greeting"),
    "mes_example": ("example_dialogue", "sampleChat"),
    "system_prompt": ("systemPrompt",),
    "post_history_instructions": ("postHistoryInstructions",),
    "alternate_greetings": ("alternateGreetings",),
    "character_book": ("characterBook",),
}
_SPECS = ("chara_card_v2", "chara_card_v3")
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class Card(NamedTuple):
    fields: dict[str, str]  # a persona's, which are yet to be validated
    memory_notes: list[str]  # what its author would expect in the memory, and not find


def read_card(file: Path, name: str | None = None) -> Card:
    """`name` replaces the card's own."""
    try:
        return as_persona(_character(read_card_json(file)), name)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{file} is not a valid character card: {error}") from None


def _character(card: object) -> dict[str, Any]:
    if not isinstance(card, dict):
        raise InputError("it should be one JSON object. A list of personas goes in a YAML file.")
    spec, data = card.get("spec"), card.get("data")
    if spec == "lorebook_v3" or "entries" in card:
        raise InputError("it is a lorebook alone. Add it to its character, and export that.")
    if isinstance(data, dict):  # any fields beside it are a copy for readers of V1
        return data
    if spec in _SPECS:
        raise InputError(f"data: should be an object, as its spec is {spec}.")
    if "memory" in card and "description" not in card:
        raise InputError("memory: is a field of persona files, whose names end in .yaml.")
    has_attributes = isinstance(card.get("persona"), dict) and "first_mes" not in card
    if card.get("kind") == "character" or has_attributes:
        # Agnai's `description` is the author's note, which no model is shown.
        return card | {"description": _agnai_persona(card.get("persona") or {})}
    return card


def _agnai_persona(persona: object) -> str:
    """Its kinds other than text (W++, SBF, Boostyle) are notations for the same attributes."""
    attributes = persona.get("attributes") or {} if isinstance(persona, dict) else None
    if not isinstance(persona, dict) or not isinstance(attributes, dict):
        raise InputError("persona: should be an object with a kind and attributes.")
    if persona.get("kind") == "text":
        attributes = {"text": attributes.get("text") or persona.get("text")}
    lines = []
    for key, given in attributes.items():
        values = list(filter(None, given if isinstance(given, list) else [given]))
        if not all(isinstance(value, str) for value in values):
            raise InputError(f"persona.attributes.{key:.60}: should be a list of texts.")
        if values := list(filter(None, map(str.strip, values))):
            lines += values if key == "text" else [f"{key.strip()}: {', '.join(values)}"]
    return "\n".join(lines)


def as_persona(card: dict[str, Any], name: str | None) -> Card:
    name = " ".join((name or _text(card, "nickname") or _text(card, "name")).split())
    described = {key: _text(card, key) for key in ("description", "personality", "scenario")}
    macros = Macros(name, described)

    def joined(*texts: str) -> str:
        parts = map(macros.expand, texts)
        blocks = (block.strip() for part in parts for block in re.split("(?i)<START>", part))
        return "\n".join(filter(None, blocks))

    memory = joined(described["description"], described["personality"])
    lore = read_lore(_value(card, "character_book"), name)
    if lore.constant and (room := MAX_PERSONA_TEXT - len(memory) - 1) > 0:
        # Last, since a memory loses its end. No model reads as far as the limit.
        known = joined(_plain("\n".join(lore.constant)[:MAX_PERSONA_TEXT]))[:room]
        memory = f"{memory}\n{known}".strip()
    scenario, examples = joined(described["scenario"]), joined(_text(card, "mes_example"))
    greeting = joined(_text(card, "first_mes") or _other_greeting(card))
    notes = []
    if not memory:  # a narrator or a game, which is defined by what must then stay in the input
        instructions = (_text(card, key) for key in ("system_prompt", "post_history_instructions"))
        memory, scenario = scenario or joined(*instructions), ""
    if not memory and (greeting or examples or lore.keyed):
        memory = name
        notes.append("Its card describes nobody, so its memory is only its name.")
    if lore.keyed:
        notes.append(
            f"Lorebook entries that wait for a keyword are left out: {lore.keyed:,}. "
            "Make one constant to put it in the memory."
        )
    prompt = f"{scenario}\n{examples}".strip()
    return Card({"name": name, "memory": memory, "prompt": prompt, "greeting": greeting}, notes)


def _other_greeting(card: dict[str, Any]) -> str:
    others = _value(card, "alternate_greetings")
    texts = (each for each in others if isinstance(each, str)) if isinstance(others, list) else ()
    return _checked(next(filter(str.strip, texts), ""), "alternate_greetings")


def _value(card: dict[str, Any], key: str) -> object:
    return next(filter(None, map(card.get, (key, *_OTHER_KEYS.get(key, ())))), "")


def _text(card: dict[str, Any], key: str) -> str:
    return _checked(_value(card, key), key)


def _checked(value: object, key: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{key}: should be text, not {type(value).__name__}.")
    if len(value) > MAX_PERSONA_TEXT:
        raise InputError(f"{key}: should have at most {MAX_PERSONA_TEXT:,} characters.")
    return _plain(value)


def _plain(text: str) -> str:
    plain = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    return unicodedata.normalize("NFC", _UNPRINTABLE.sub("", plain).strip())
