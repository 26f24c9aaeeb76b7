"""Which spellings of a name or a heading are the same."""

import re
import unicodedata
from functools import lru_cache


def folded(name: str) -> str:
    """The same for spellings that differ in case, in width or in how an accent is encoded."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold())


@lru_cache(maxsize=2**15)  # millions of rows have few distinct cells
def plain_word(cell: str) -> str:
    """A heading or a label, without its case, its letters' width, spaces and punctuation."""
    return re.sub(r"[\s_()\ufeff-]", "", folded(cell.strip()).removesuffix("."))
