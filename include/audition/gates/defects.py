"""Replies that are worth nothing whatever they state, and that a fact checker would let pass."""

import re
from collections import Counter
from collections.abc import Sequence

from audition.personas.persona import Persona

# An honest answer gives one fact of several, and perhaps a second.
MAX_PERSONA_SHARE = 0.6
MAX_REPEATED_SHARE = 0.3
MAX_IDENTICAL_REPLIES = 2


def find_defects(replies: Sequence[str], persona: Persona) -> list[str | None]:
    """What is wrong with each of one persona's replies to different questions, if anything."""
    worded = [_words(reply) for reply in replies]
    uses = Counter(worded)
    return [_defect(words, uses[words], persona) for words in worded]


def _defect(words: tuple[str, ...], uses: int, persona: Persona) -> str | None:
    if not words:
        return "empty"
    if _repeated_share(words) > MAX_REPEATED_SHARE:
        return "repeats itself"
    if _persona_share(words, persona) > MAX_PERSONA_SHARE:
        return "recites the persona"
    if uses > MAX_IDENTICAL_REPLIES:
        return "the same reply to different questions"
    return None


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))


def _repeated_share(words: tuple[str, ...]) -> float:
    """The share of runs of three words that the reply has already used."""
    runs = list(zip(words, words[1:], words[2:], strict=False))
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


def _persona_share(words: tuple[str, ...], persona: Persona) -> float:
    """The share of the memory's longer words that the reply uses, in whatever order."""
    telling = {word for word in _words(persona.memory) if len(word) > 3} - {*_words(persona.name)}
    return len(telling.intersection(words)) / len(telling) if telling else 0.0
