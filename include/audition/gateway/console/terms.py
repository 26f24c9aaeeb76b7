"""The console's plain label for each technical term, and a line of help on it."""

from typing import NamedTuple


class Term(NamedTuple):
    label: str
    help: str


TERMS = {
    "celo": Term(
        "Rating",
        "How strong a model is in blind battles. 100 points more means winning about 64% of them.",
    ),
}
