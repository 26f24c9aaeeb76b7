"""What M-Eval asks a judge about a reply. A topic is a file in data/topics."""

import re
import unicodedata
from functools import cache
from importlib import resources
from typing import Annotated

import yaml
from pydantic import BaseModel, ConfigDict, Field

TOP_SCORE = 10.0
CHARACTER = "stay_in_character"  # the one that gates
MAX_REPLY_CHARACTERS = 1000

# Markup such as </s>, <|im_end|>, <extra_id_0> and [INST].
_CONTROL_TOKEN = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Z_]{3,12}\]|◁/?think▷")
_DOUBLE_QUOTE = re.compile('["\\u201c-\\u201f]')


class Topic(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    rubric: str
    answers: dict[str, Annotated[float, Field(ge=0, le=TOP_SCORE)]] = Field(min_length=2)

    @property
    def checks_claims(self) -> bool:
        """Such a topic is asked twice: about a probe's fact, and about its decoy."""
        return "{claim}" in self.rubric


@cache
def load_topics() -> dict[str, Topic]:
    files = (resources.files("audition.gates") / "data" / "topics").iterdir()
    named = {file.name.removesuffix(".yaml"): file for file in files}
    return {
        name: Topic(name=name, **yaml.safe_load(named[name].read_text(encoding="utf-8")))
        for name in sorted(named)
    }


def quotable(text: str, limit: int = MAX_REPLY_CHARACTERS) -> str:
    """The text as one short line that can neither close its quotation nor end the input."""
    # Tokenizers fold full-width characters into plain ones, so that has to come first.
    text = unicodedata.normalize("NFKC", text)
    text = "".join(char if char.isprintable() else " " for char in text)
    # A removed token leaves a space, so that the pieces around it cannot join into another.
    text = _DOUBLE_QUOTE.sub("'", _CONTROL_TOKEN.sub(" ", text))
    return " ".join(text.split())[:limit]
