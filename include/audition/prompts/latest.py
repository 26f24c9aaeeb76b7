"""Keeping all that a reply answers, when together it is too long.

That is the last spoken message, the system messages around it, and the prefill. Cut from the
oldest on, a long instruction would push out the message that it is about.
"""

import re
from bisect import bisect_left
from collections.abc import Callable

from audition.schemas.chat import ChatRequest, Turn

_MOST_TURNS = 32
_SHORTEST = 40  # characters. With less room than that for each, the oldest go after all
_BROKEN_FIRST_WORD = re.compile(r"\A\S{0,20}\s+(?=\S)")
_BROKEN_LAST_WORD = re.compile(r"(?<=\S)\s\S{0,20}\Z")


def cut_latest(chat: ChatRequest, fits: Callable[[ChatRequest], bool]) -> ChatRequest:
    """With the longest of them cut to one length. `fits` is given a chat of only them.

    A system message loses its end, as the memory does. The others lose their beginning.
    """
    start = _start_of_latest(chat)
    earlier, latest = chat.chat_history[:start], chat.chat_history[start:]
    if not (chat.prefill or any(turn.role == "system" for turn in latest)):
        return chat

    def cut(length: int, before: tuple[Turn, ...] = ()) -> ChatRequest:
        turns = (*before, *(_shortened(turn, length) for turn in latest))
        return chat.model_copy(
            update={"chat_history": turns, "prefill": _end(chat.prefill, length)}
        )

    longest = max([len(chat.prefill), *(len(turn.message) for turn in latest)])
    if fits(cut(longest)):
        return chat
    excess = bisect_left(range(longest, _SHORTEST, -1), True, key=lambda n: fits(cut(n)))
    return cut(longest - excess, earlier)


def characters_in(chat: ChatRequest) -> int:
    """Of its turns and its prefill."""
    return len(chat.prefill) + sum(len(turn.message) for turn in chat.chat_history)


def _start_of_latest(chat: ChatRequest) -> int:
    history = chat.chat_history
    earliest = max(len(history) - _MOST_TURNS, 0)
    spoken = [n for n in range(earliest, len(history)) if history[n].role != "system"]
    return spoken[-2] + 1 if len(spoken) > 1 else earliest


def _shortened(turn: Turn, length: int) -> Turn:
    keep = _beginning if turn.role == "system" else _end
    return turn.model_copy(update={"message": keep(turn.message, length)})


def _beginning(text: str, length: int) -> str:
    return text if len(text) <= length else _BROKEN_LAST_WORD.sub("", text[:length])


def _end(text: str, length: int) -> str:
    return text if len(text) <= length else _BROKEN_FIRST_WORD.sub("", text[-length:])
