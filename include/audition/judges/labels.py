"""An operator's labelled replies, read from JSON Lines as people save them."""

import json
import unicodedata
from pathlib import Path
from typing import Annotated, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from audition.errors import InputError, list_problems
from audition.inputs.json_rows import read_json_lines
from audition.personas.persona import Persona, Probe, ProbeReply

MAX_BYTES = 50_000_000
MAX_ROWS = 100_000


def as_text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"should be text, not {json.dumps(value):.60}")
    # Half an emoji is valid JSON, but no tokenizer takes it.
    return unicodedata.normalize("NFC", str(value).encode(errors="replace").decode().strip())


def _label(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "1", "1.0", "false", "no", "0", "0.0"):
        raise ValueError(f"should be true or false, not {json.dumps(value):.60}")
    return word in ("true", "yes", "1", "1.0")


Text = Annotated[str, BeforeValidator(as_text)]
OptionalText = Annotated[
    str, BeforeValidator(lambda value: "" if value is None else as_text(value))
]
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
    for number, fields in read_json_lines(file, MAX_BYTES, MAX_ROWS):
        try:
            rows[number] = kind.model_validate(fields)
        except ValidationError as error:
            problems = list_problems(error)
            raise InputError(f"{file}, line {number}, is not valid:\n{problems}") from None
    labels = {getattr(row, kind.label) for row in rows.values()}
    if len(labels) == 1:
        raise InputError(
            f"Every row of {file} has {kind.label} = {json.dumps(labels.pop())}. "
            "Calibrating needs rows of both kinds."
        )
    return rows
