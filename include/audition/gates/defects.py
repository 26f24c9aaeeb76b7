"""Replies that are worth nothing whatever they state, and that a fact checker would let pass."""

from collections import defaultdict
from collections.abc import Sequence

from audition.personas.persona import Persona, Probe
from audition.prompts.overlap import find_passages, find_recitals, repeats_itself, runs, words_of

MAX_FACTS_FOR_ONE_REPLY = 2

# A transcript's note. They are stored, and advice counts them, so they must not change.
EMPTY = "empty"
REPEATS = "repeats itself"
RECITES_PERSONA = "recites the persona"
RECITES_CHAT = "recites the chat"
STOCK_REPLY = "a stock reply"


def find_defect(reply: str, persona: Persona, probe: Probe) -> str | None:
    words = words_of(reply)
    if not words:
        return EMPTY
    if repeats_itself(words):
        return REPEATS
    memory = words_of(persona.memory)
    # No reply can use much of a long memory, but it can paste a piece.
    if any(find_recitals([words], memory, words_of(persona.name)) + find_passages([words], memory)):
        return RECITES_PERSONA
    told = [words_of(exchange.user) for exchange in probe.chat]
    if len(told) > 1 and all(each in runs(words, len(each)) for each in told):
        return RECITES_CHAT
    return None


def find_stock_replies(replies: Sequence[str], probes: Sequence[Probe]) -> list[bool]:
    """Which of the replies are given, word for word, to questions with different answers."""
    worded, facts = [words_of(reply) for reply in replies], defaultdict(set)
    for words, probe in zip(worded, probes, strict=True):
        facts[words].add(probe.fact)
    # One word, such as "Yes" or "Two", may honestly answer many.
    return [len(words) > 1 and len(facts[words]) > MAX_FACTS_FOR_ONE_REPLY for words in worded]
