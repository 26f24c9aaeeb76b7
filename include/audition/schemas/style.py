"""A reply's style, in the four counts that LMArena's style control takes out of a rating."""

import re
import unicodedata
from typing import NamedTuple

# The contestants share no tokenizer. These pieces are about what a common one would cut: a Chinese,
# Japanese or Korean character, a word, up to three digits or marks, or a break between lines.
_CJK = r"\u3040-\u9fff\uac00-\ud7af"
ROUGH_TOKEN = re.compile(rf"[^\W\d{_CJK}]{{1,10}}|[{_CJK}]|\d{{1,3}}|[^\w\s]{{1,3}}|\n\s*")
_CODE = re.compile(r"```[^`]*```")
_HEADER = re.compile(r"^#{1,6}\s", re.MULTILINE)
_LIST_ITEM = re.compile(r"^[ \t]*(?:\d+\.|[-*+])\s", re.MULTILINE)
_BOLD = re.compile(r"\*\*[^*\n]+\*\*|__[^_\n]+__")


class Style(NamedTuple):
    length: int  # in tokens
    headers: int
    lists: int
    bold: int


def style_of(reply: str) -> Style:
    """Markdown inside a block of code is not counted."""
    text = unicodedata.normalize("NFC", reply.strip().replace("\r\n", "\n").replace("\r", "\n"))
    prose = _CODE.sub("", text)
    return Style(
        len(ROUGH_TOKEN.findall(text)),
        len(_HEADER.findall(prose)),
        len(_LIST_ITEM.findall(prose)),
        len(_BOLD.findall(prose)),
    )
