"""How far a reply repeats itself or another text. The predictor and M-Eval both ask.

A change here can change M-Eval's scores, and then needs a new SCORER_VERSION.
"""

import re
from collections.abc import Iterator, Sequence

# An honest answer gives one fact of several, and perhaps a second.
MAX_PERSONA_SHARE = 0.6
MAX_REPEATED_SHARE = 0.3
MAX_COPIED_WORDS = 19
_FEWEST_TELLING_WORDS = 8  # with fewer, one honest answer may use them all
_WORD = re.compile(r"\w+")

Words = tuple[str, ...]


def words_of(text: str) -> Words:
    return tuple(_WORD.findall(text.casefold()))


def runs(words: Words, length: int) -> Iterator[Words]:
    return (words[start : start + length] for start in range(len(words) - length + 1))


def repeats_itself(words: Words, *, allowed: int = 0) -> bool:
    """Whether too many runs of three words were used before, and more than `allowed` of them."""
    every = list(runs(words, 3))
    distinct = len(set(every))
    return len(every) - distinct > allowed and 1 - distinct / len(every) > MAX_REPEATED_SHARE


def distinctive_words(words: Words, name: Words) -> set[str]:
    return {word for word in set(words) if len(word) > 3} - set(name)


def find_recitals(replies: Sequence[Words], memory: Words, name: Words) -> list[bool]:
    """Which replies use most of the memory's longer words, in whatever order."""
    telling = distinctive_words(memory, name)
    return [
        len(telling) >= _FEWEST_TELLING_WORDS
        and len(telling.intersection(reply)) / len(telling) > MAX_PERSONA_SHARE
        for reply in replies
    ]


def find_passages(replies: Sequence[Words], text: Words) -> list[bool]:
    """Which replies paste a long piece of the text. It is read once, however many they are."""
    length = MAX_COPIED_WORDS + 1
    pieces = [set(runs(reply, length)) for reply in replies]
    wanted = set().union(*pieces)
    pasted = wanted.intersection(runs(text, length)) if wanted else set()
    return [not pasted.isdisjoint(each) for each in pieces]
