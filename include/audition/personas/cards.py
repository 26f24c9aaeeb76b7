"""Character cards, V1 to V3, as JSON or inside a PNG."""

import base64
import json
import re
from pathlib import Path
from typing import Any

from audition.errors import InputError
from audition.inputs.documents import parse_document
from audition.inputs.text import open_text, without_code_fence
from audition.personas.macros import expand
from audition.personas.persona import MAX_PERSONA_TEXT

# A card may carry pictures and a lorebook, so it is far larger than the files that people type.
MAX_CARD_BYTES = 20_000_000
MAX_CARD_VALUES = 500_000

SUFFIXES = (".json", ".png")
# What each field of a persona is made of.
ORIGINS = {
    "memory": "description and personality",
    "prompt": "scenario and mes_example",
    "greeting": "first_mes",
}
# As the editors from before V1 still write them.
_OLDER_KEYS = {
    "name": "char_name",
    "description": "char_persona",
    "scenario": "world_scenario",
    "first_mes": "char_greeting",
    "mes_example": "example_dialogue",
}
_SPECS = ("chara_card_v2", "chara_card_v3")
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def read_card(file: Path, name: str | None = None) -> dict[str, str]:
    """A persona's fields, which are yet to be validated. `name` replaces the card's own."""
    try:
        with file.open("rb") as stream:
            if file.suffix.lower() == ".png":
                from audition.personas.png import find_text  # Pillow is slow to import

                data = _unwrapped(find_text(stream, ("ccv3", "chara"), MAX_CARD_BYTES))
            else:
                data = stream.read(MAX_CARD_BYTES + 1)
        return _fields(_character(_parsed(data)), name)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{file} is not a valid character card: {error}") from None


def _unwrapped(text: bytes | None) -> bytes:
    if text is None:
        raise InputError(
            "it is only a picture, with no chara or ccv3 chunk. Editors and chat apps strip "
            "those, so use the file as it was exported."
        )
    if text.lstrip().startswith(b"{"):
        return text
    try:
        bare = text.translate(None, b" \t\r\n=")
        return base64.b64decode(bare + b"=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise InputError("its text chunk is not base64.") from None


def _parsed(data: bytes) -> object:
    if len(data) > MAX_CARD_BYTES:
        raise InputError(f"it is over {MAX_CARD_BYTES:,} bytes.")
    # Each value follows one of these, and takes far more memory than text once it is parsed.
    if sum(map(data.count, (b",", b"[", b"{"))) > MAX_CARD_VALUES:
        raise InputError(f"it has over {MAX_CARD_VALUES:,} commas and brackets.")
    # Laxer than `documents`: programs write these, and nobody can mend one inside a picture.
    text = without_code_fence(open_text(data, "it", errors="surrogatepass").read())
    if not text.strip():
        raise InputError("it is empty.")
    try:
        return json.loads(text, strict=False, parse_int=str, parse_float=str)
    except json.JSONDecodeError:
        return parse_document(text, "it", "JSON")  # which says what to mend
    except RecursionError:
        raise InputError("it is nested too deeply.") from None


def _character(card: object) -> dict[str, Any]:
    if not isinstance(card, dict):
        raise InputError("it should be one JSON object. A list of personas goes in a YAML file.")
    spec, data = card.get("spec"), card.get("data")
    if isinstance(data, dict):  # any fields beside it are a copy for readers of V1
        return data
    if spec in _SPECS:
        raise InputError(f"data: should be an object, as its spec is {spec}.")
    if "memory" in card and "description" not in card:
        raise InputError("memory: is a field of persona files, whose names end in .yaml.")
    return card


def _fields(card: dict[str, Any], name: str | None) -> dict[str, str]:
    name = " ".join((name or _text(card, "nickname") or _text(card, "name")).split())

    def joined(*keys: str) -> str:
        # A name that is too long is refused later, and must not be multiplied first.
        parts = (expand(_text(card, key), name[:200]) for key in keys)
        blocks = (block.strip() for part in parts for block in re.split("(?i)<START>", part))
        return "\n".join(filter(None, blocks))

    return {
        "name": name,
        "memory": joined("description", "personality"),
        "prompt": joined("scenario", "mes_example"),
        "greeting": joined("first_mes"),
    }


def _text(card: dict[str, Any], key: str) -> str:
    value = card.get(key) or card.get(_OLDER_KEYS.get(key, key)) or ""
    if not isinstance(value, str):
        raise InputError(f"{key}: should be text, not {type(value).__name__}.")
    if len(value) > MAX_PERSONA_TEXT:
        raise InputError(f"{key}: should have at most {MAX_PERSONA_TEXT:,} characters.")
    plain = re.sub(r"\r\n?", "\n", value).replace("\N{NO-BREAK SPACE}", " ")
    return _UNPRINTABLE.sub("", plain).strip()
