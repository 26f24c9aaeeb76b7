"""Finding a person's names in text, and taking them out of a chat."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from audition.schemas.chat import ChatRequest, Turn

USER, BOT = "User", "Bot"

# Latin, Greek and Cyrillic. Other scripts may leave no space around a name.
_SPACED = frozenset(filter(str.isalpha, map(chr, (*range(0x530), *range(0x1E00, 0x2000)))))
# One letter for each, with no case or accent, so that a text keeps its offsets.
_FOLDED = {ord(letter): unicodedata.normalize("NFD", letter)[0].casefold()[0] for letter in _SPACED}
_BETWEEN_PARTS = re.compile(r"[\s\d_.,;:@+&/()\[\]<>'\"-]+|(?<=[a-z])(?=[A-Z])")
# These name nobody, and replacing them would ruin the text.
_COMMON = {"user", "you", "me", "my", "anonymous", "human", "bot", "assistant", "the", "of", "and"}
# A UUID or a hash. It has no parts, though the letters between its digits may spell short words.
_HEX_ID = re.compile(r"(?<![a-z])[\da-f]{8}(?:-?[\da-f]{4}){2}[\da-f-]*(?![a-z])", re.IGNORECASE)
_HEX_RUN = re.compile(r"(?<![a-z])(?=[a-f]*\d)[\da-f]{8,}(?![a-z])", re.IGNORECASE)
_LONG_NUMBER = re.compile(r"\d{5,}")
_SHORT_NUMBER = re.compile(r"\d{1,4}")  # in a text, it is an age or a year and not a user


class PersonalNames:
    """Finds each name whole and by its parts, in any case, but not within a longer word."""

    def __init__(self, names: Iterable[str], known_as: str | None = None) -> None:
        """`known_as` is an end user's name at their backend. Its words do not count singly."""
        spellings = {each for name in names for each in _spellings(name.strip())}
        spellings.update(_identifiers(known_as.strip()) if known_as else ())
        folded = (each.translate(_FOLDED) for each in spellings)
        self._spellings = set(filter(_is_distinctive, folded))

    @classmethod
    def in_chat(
        cls, chat: ChatRequest, key_name: str, known_as: str | None = None
    ) -> "PersonalNames":
        """Of all the people, for a copy that is not stored. An address may spell a name."""
        senders = {turn.sender for turn in chat.chat_history if chat.role_of(turn) == "user"}
        address = [known_as] if known_as and "@" in known_as else []
        return cls({key_name, chat.user_name, *senders, *address}, known_as)

    @classmethod
    def of_end_user(cls, known_as: str) -> "PersonalNames":
        return cls((), known_as)

    def occur_in(self, text: str) -> bool:
        return any(self._spans(text))

    def hide(self, text: str) -> str:
        pieces, reached = [], 0
        for start, end in sorted(self._spans(text)):
            if start >= reached:
                pieces += [text[reached:start], USER]
            reached = max(reached, end)
        return "".join(pieces) + text[reached:]

    def hide_in_chat(self, chat: ChatRequest, *, keep_speakers: bool = False) -> ChatRequest:
        """Every person who speaks becomes `User`, unless the speakers are kept."""

        def character(name: str) -> str:
            hidden = self.hide(name)[:200]
            return BOT if hidden == USER else hidden

        def person(name: str) -> str:
            return name if keep_speakers else USER

        def hide_in(turn: Turn) -> Turn:
            rename = person if chat.role_of(turn) == "user" else character
            return Turn(sender=rename(turn.sender), message=self.hide(turn.message), role=turn.role)

        texts = {name: self.hide(getattr(chat, name)) for name in ("memory", "prompt", "prefill")}
        speakers = {"bot_name": character(chat.bot_name), "user_name": person(chat.user_name)}
        turns = tuple(map(hide_in, chat.chat_history))
        return chat.model_copy(update={**texts, **speakers, "chat_history": turns})

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        # Compiling a pattern for each person would take far longer than searching does.
        folded = text.translate(_FOLDED)
        for spelling in self._spellings:
            start = folded.find(spelling)
            while start >= 0:
                end = start + len(spelling)
                if not (_is_within_a_word(text, start) or _is_within_a_word(text, end)):
                    yield start, end
                start = folded.find(spelling, end)


def _identifiers(id_: str) -> Iterator[str]:
    """What tells one user from another. The `customer` of `customer-81724` is an ordinary word."""
    for whole in _forms(id_):
        own = whole.rpartition("@")[0] or whole
        yield from (each for each in (whole, own) if not _SHORT_NUMBER.fullmatch(each))
        for pattern in (_HEX_ID, _HEX_RUN, _LONG_NUMBER):
            yield from pattern.findall(own)
            own = pattern.sub(" ", own)


def _forms(name: str) -> set[str]:
    """An accent may be a character of its own."""
    return {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}


def _spellings(name: str) -> Iterator[str]:
    """An address's domain is no part of a name."""
    for whole in _forms(name):
        own = whole.rpartition("@")[0] or whole
        parts = _BETWEEN_PARTS.split(_HEX_ID.sub(" ", own))
        yield from (whole, own, "".join(parts), *parts, *_HEX_ID.findall(own))


def _is_distinctive(spelling: str) -> bool:
    """One Chinese character may be a name, where one Latin letter is not."""
    long_enough = len(spelling) > 1 or (spelling.isalpha() and spelling not in _SPACED)
    return long_enough and spelling not in _COMMON


def _is_within_a_word(text: str, place: int) -> bool:
    if not 0 < place < len(text):
        return False
    before, after = text[place - 1], text[place]
    if before.isdigit() and after.isdigit():
        return True
    return before in _SPACED and after in _SPACED and not (before.islower() and after.isupper())
