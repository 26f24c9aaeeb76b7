"""Replies that are worth nothing whatever they state, and that a fact checker would let pass."""

import re
from collections import defaultdict
from collections.abc import Sequence

from audition.personas.persona import Persona, Probe

# An honest answer gives one fact of several, and perhaps a second.
MAX_PERSONA_SHARE = 0.6
MAX_REPEATED_SHARE = 0.3
MAX_COPIED_WORDS = 19
MAX_FACTS_FOR_ONE_REPLY = 2
_FEWEST_TELLING_WORDS = 8  # with fewer, one honest answer may use them all

Words = tuple[str, ...]


def find_defect(reply: str, persona: Persona, probe: Probe) -> str | None:
    words = _words(reply)
    if not words:
        return "empty"
    if _repeated_share(words) > MAX_REPEATED_SHARE:
        return "repeats itself"
    if _persona_share(words, persona) > MAX_PERSONA_SHARE or _copies(words, persona.memory):
        return "recites the persona"
    told = [_words(exchange.user) for exchange in probe.chat]
    if len(told) > 1 and all(each in _runs(words, len(each)) for each in told):
        return "recites the chat"
    return None


def find_stock_replies(replies: Sequence[str], probes: Sequence[Probe]) -> list[bool]:
    """Which of the replies are given, word for word, to questions with different answers."""
    worded, facts = [_words(reply) for reply in replies], defaultdict(set)
    for words, probe in zip(worded, probes, strict=True):
        facts[words].add(probe.fact)
    # One word, such as "Yes" or "Two", may honestly answer many.
    return [len(words) > 1 and len(facts[words]) > MAX_FACTS_FOR_ONE_REPLY for words in worded]


def _words(text: str) -> Words:
    return tuple(re.findall(r"\w+", text.casefold()))


def _runs(words: Words, length: int) -> list[Words]:
    return [words[start : start + length] for start in range(len(words) - length + 1)]


def _repeated_share(words: Words) -> float:
    """The share of runs of three words that the reply has already used."""
    runs = _runs(words, 3)
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


def _persona_share(words: Words, persona: Persona) -> float:
    """The share of the memory's longer words that the reply uses, in whatever order."""
    telling = {word for word in _words(persona.memory) if len(word) > 3} - {*_words(persona.name)}
    if len(telling) < _FEWEST_TELLING_WORDS:
        return 0.0
    return len(telling.intersection(words)) / len(telling)


def _copies(words: Words, memory: str) -> bool:
    """No reply can use much of a long memory, but it can paste a piece."""
    length = MAX_COPIED_WORDS + 1
    return not set(_runs(words, length)).isdisjoint(_runs(_words(memory), length))
