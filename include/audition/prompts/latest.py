"""Keeping all that a reply answers, when together it is too long.

That is the last spoken message, the system messages around it, and the prefill. Cut from the
oldest on, a long instruction would push out the message that it is about.
"""

import re
from bisect import bisect_left
from collections.abc import Callable

from audition.schemas.chat import ChatRequest, Turn

_SHORTEST = 40  # characters
_BROKEN_FIRST_WORD = re.compile(r"\A\S{0,20}\s+(?=\S)")
_BROKEN_LAST_WORD = re.compile(r"(?<=\S)\s\S{0,20}\Z")


def cut_latest(chat: ChatRequest, fits: Callable[[ChatRequest], bool]) -> ChatRequest:
    """With the longest of them cut to one length. `fits` is given a chat of only them.

    A system message loses its end, as the memory does. The others lose their beginning. Where that
    would leave too little of each, the oldest system messages go.
    """
    history = chat.chat_history
    spoken = [n for n, turn in enumerate(history) if turn.role != "system"]
    start = spoken[-2] + 1 if len(spoken) > 1 else 0
    earlier, latest = history[:start], history[start:]
    system = [n for n, turn in enumerate(latest) if turn.role == "system"]
    if not (chat.prefill or system):
        return chat

    def cut(length: int, dropped: int, before: tuple[Turn, ...] = ()) -> ChatRequest:
        gone = set(system[:dropped])
        kept = (_shortened(turn, length) for n, turn in enumerate(latest) if n not in gone)
        return chat.model_copy(
            update={"chat_history": (*before, *kept), "prefill": _end(chat.prefill, length)}
        )

    longest = max([len(chat.prefill), *(len(turn.message) for turn in latest)])
    if fits(cut(longest, 0)):
        return chat
    dropped = bisect_left(range(len(system)), True, key=lambda n: fits(cut(_SHORTEST, n)))
    excess = bisect_left(range(longest, _SHORTEST, -1), True, key=lambda n: fits(cut(n, dropped)))
    return cut(longest - excess, dropped, earlier)


def characters_in(chat: ChatRequest) -> int:
    """Of its turns and its prefill."""
    return len(chat.prefill) + sum(len(t.sender) + len(t.message) for t in chat.chat_history)


def _shortened(turn: Turn, length: int) -> Turn:
    if len(turn.message) <= length:
        return turn
    keep = _beginning if turn.role == "system" else _end
    return turn.model_copy(update={"message": keep(turn.message, length)})


def _beginning(text: str, length: int) -> str:
    return _BROKEN_LAST_WORD.sub("", text[:length])


def _end(text: str, length: int) -> str:
    return text if len(text) <= length else _BROKEN_FIRST_WORD.sub("", text[-length:])
