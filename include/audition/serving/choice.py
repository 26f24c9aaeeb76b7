"""Which of a request's samples is served.

A reward model cannot be trusted with a sample that is empty, pasted or stuck in a loop: one that
scores relevance finds nothing more relevant than the persona itself.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain

from audition.prompts.overlap import (
    Words,
    distinctive_words,
    find_passages,
    find_recitals,
    repeats_itself,
    words_of,
)
from audition.schemas.chat import Candidate, ChatRequest

_EMPHATIC_REPEATS = 1  # "No, no, no, no!"
# By characters, for loops within a word, without spaces, or at the end of a long reply.
_LOOP = re.compile(r"(.{8,100}?)\1{3}")
# A full stop after an initial or a title, such as "Dr", ends no sentence.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DMS][rst])(?<!\bMrs)\.(?!\w)|[!?\n\u3002\uff01\uff1f]"
)
_SHORTEST_SENTENCE = 10  # in letters: anyone may say "Hello" or "Thank you"
_FIRST_PERSON = ("i", "my")


def choose(candidates: Sequence[Candidate], chat: ChatRequest) -> Candidate:
    """The best sample with no defect, or else the best that says anything. The first wins a tie."""
    texts = list(dict.fromkeys(candidate.text for candidate in candidates))
    if len(texts) == 1:
        return candidates[0]
    defects = dict(zip(texts, find_defects(texts, chat), strict=True))

    def merit(candidate: Candidate) -> tuple[bool, bool, float]:
        defect = defects[candidate.text]
        return defect is None, defect != "empty", candidate.reward or 0.0

    return max(candidates, key=merit)


def find_defects(replies: Sequence[str], chat: ChatRequest) -> list[str | None]:
    name = words_of(chat.bot_name)
    memory, scene = _Context(chat.memory, name), _Context(chat.prompt, name)
    found = {
        "empty": [_is_empty(reply) for reply in replies],
        "loops": [_loops(reply) for reply in replies],
        "copies the persona": memory.find_copies(replies),
        # Not asked of the scene, whose words a good reply takes up.
        "recites the persona": memory.find_recitals(replies),
        "copies the scene": scene.find_copies(replies),
    }
    return [
        next((defect for defect in found if found[defect][i]), None) for i in range(len(replies))
    ]


def _is_empty(reply: str) -> bool:
    """An emoji is an answer. Punctuation is none, and nor is a byte that could not be decoded."""
    return not any(
        each.isalnum() or (unicodedata.category(each) == "So" and each != "\ufffd")
        for each in reply
    )


def _loops(reply: str) -> bool:
    return repeats_itself(words_of(reply), allowed=_EMPHATIC_REPEATS) or bool(
        _LOOP.search(" ".join(reply.split()))
    )


def _sentences(text: str) -> list[Words]:
    return [words for part in _SENTENCE_END.split(text) if (words := words_of(part))]


class _Context:
    """The persona or the scene, read once for all samples."""

    def __init__(self, text: str, name: Words) -> None:
        sentences = _sentences(text)
        self._words = tuple(chain.from_iterable(sentences))
        self._sentences = set(sentences)
        self._lines = "".join(f"\n{' '.join(each)}" for each in self._sentences)
        self._name = name

    def find_copies(self, replies: Sequence[str]) -> list[bool]:
        passages = find_passages([words_of(reply) for reply in replies], self._words)
        return [
            # A copy may start with the formatter's label, as in "Ines's Persona: ...".
            passage or self._is_pasted(reply) or self._is_pasted(reply.partition(":")[2])
            for reply, passage in zip(replies, passages, strict=True)
        ]

    def find_recitals(self, replies: Sequence[str]) -> list[bool]:
        worded = [words_of(reply) for reply in replies]
        return [
            recital and not self._is_one_fact(words)
            for words, recital in zip(
                worded, find_recitals(worded, self._words, self._name), strict=True
            )
        ]

    def _is_one_fact(self, reply: Words) -> bool:
        """One long sentence may hold most of a persona's words. One more may be chance."""
        used = distinctive_words(reply, self._name).intersection(self._words)
        return len(self._sentences) > 1 and any(
            len(used.difference(each)) <= 1 for each in self._sentences
        )

    def _is_pasted(self, reply: str) -> bool:
        """Whether a reply is mostly sentences of the text, and more than one honest fact."""
        said = _sentences(reply)
        pasted = [each for each in said if each in self._sentences]
        # The limit on tokens may have cut the last one short.
        if reply[-1:].isalnum() and said[-1] not in pasted and self._starts_a_sentence(said[-1]):
            pasted.append(said[-1])
        pasted = [each for each in pasted if sum(map(len, each)) >= _SHORTEST_SENTENCE]
        if 2 * sum(map(len, pasted)) <= sum(map(len, said)):
            return False
        first, length = pasted[0], len(self._name)
        # With less after it, that may be only the bot's full name.
        about_the_bot = length > 0 and first[:length] == self._name and len(first) > length + 2
        all_of_it = said == [self._words] and first[0] not in _FIRST_PERSON
        return len(pasted) > 1 or about_the_bot or all_of_it

    def _starts_a_sentence(self, words: Words) -> bool:
        return f"\n{' '.join(words)}" in self._lines
