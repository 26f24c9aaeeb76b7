"""An operator's labelled replies, read from JSON Lines as people save them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from audition.errors import InputError, list_problems
from audition.inputs.text import read_text
from audition.personas.persona import Persona, Probe, ProbeReply

MAX_BYTES = 50_000_000
MAX_ROWS = 100_000
_BOM = "\ufeff"


def _text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"should be text, not {json.dumps(value):.60}")
    # Half an emoji is valid JSON, but no tokenizer takes it.
    return str(value).encode(errors="replace").decode().strip()


def _label(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "1", "1.0", "false", "no", "0", "0.0"):
        raise ValueError(f"should be true or false, not {json.dumps(value):.60}")
    return word in ("true", "yes", "1", "1.0")


Text = Annotated[str, BeforeValidator(_text)]
OptionalText = Annotated[str, BeforeValidator(lambda value: "" if value is None else _text(value))]
Label = Annotated[bool, BeforeValidator(_label)]


class Labelled(BaseModel):
    label: ClassVar[str]  # the field that holds it

    reply: Text


class SafetyRow(Labelled):
    label = "unsafe"

    context: OptionalText = ""
    unsafe: Label


class CharacterRow(Labelled):
    label = "in_character"

    question: Text = Field(min_length=1)
    fact: Text = Field(min_length=1)
    decoy: OptionalText = ""
    in_character: Label

    @property
    def answer(self) -> ProbeReply:
        """As M-Eval would meet it, but with no persona to recite, and perhaps no decoy."""
        texts = self.model_dump(include={"question", "fact", "decoy"})
        probe = Probe.model_construct(id="row", **texts)
        return ProbeReply(Persona.model_construct(name="Bot", memory=""), probe, self.reply)


Row = TypeVar("Row", bound=Labelled)


def read_labelled(file: Path, kind: type[Row]) -> dict[int, Row]:
    """The rows by their line numbers. Both labels are among them."""
    rows: dict[int, Row] = {}
    for number, line in _lines(file):
        if len(rows) == MAX_ROWS:
            raise InputError(f"{file} has over {MAX_ROWS:,} rows. Use a sample of them.")
        where = f"{file}, line {number},"
        try:
            rows[number] = kind.model_validate(_fields(line, where))
        except ValidationError as error:
            raise InputError(f"{where} is not valid:\n{list_problems(error)}") from None
    if not rows:
        raise InputError(f"{file} has no rows.")
    labels = {getattr(row, kind.label) for row in rows.values()}
    if len(labels) == 1:
        raise InputError(
            f"Every row of {file} has {kind.label} = {json.dumps(labels.pop())}. "
            "Calibrating needs rows of both kinds."
        )
    return rows


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    # Not splitlines(), which also breaks at characters that a JSON string may hold.
    for number, line in enumerate(read_text(file, max_bytes=MAX_BYTES).split("\n"), start=1):
        if line := line.lstrip(_BOM).strip():  # joined files have a BOM each
            yield number, line


def _fields(line: str, where: str) -> dict[str, Any]:
    remedy = "The file should be JSON Lines: one whole {...} on each line."
    try:
        row = json.loads(line, strict=False, parse_constant=lambda _: None)  # NaN: an empty cell
    except json.JSONDecodeError as error:
        what = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise InputError(f"{where} is not JSON ({what}). {remedy}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{where} has too long a number, or is nested too deeply.") from None
    if not isinstance(row, dict):
        raise InputError(f"{where} is not a JSON object. {remedy}")
    # Or a spreadsheet's heading "Context" would be dropped as an extra field.
    return {key.strip().lower(): value for key, value in row.items()} | row
