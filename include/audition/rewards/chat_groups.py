"""Finding which of a file's rows come from one chat."""

from collections.abc import Hashable, Iterator
from itertools import pairwise

from audition.schemas.chat import ChatRequest

_TELLING_LENGTH = 40  # characters. Anyone may say "Hi, how are you?"


class ChatGroups:
    """Rows are joined by a chat id, by a prompt, or by one's prompt going on from the other's."""

    def __init__(self) -> None:
        self._parents: list[int] = []
        self._first_with: dict[Hashable, int] = {}
        self._prompts: list[tuple[int, str, int]] = []

    def add(self, chat_id: str, chat: ChatRequest) -> None:
        self._parents.append(row := len(self._parents))
        said = [_plain(turn.message) for turn in chat.spoken]
        self._prompts.append((hash(_plain(chat.memory + chat.prompt)), "\n".join(said), row))
        for mark in [chat_id] if chat_id else _exchanges(said):
            self._join(row, self._first_with.setdefault(mark, row))

    def groups(self) -> list[int]:
        """For each row, the first row of its chat."""
        # In sorted order, the prompts that a prompt starts with come before it, shortest first.
        earlier: list[tuple[int, str, int]] = []
        for persona, text, row in sorted(self._prompts):
            while earlier and not (earlier[-1][0] == persona and text.startswith(earlier[-1][1])):
                earlier.pop()
            if start := next((e for e in reversed(earlier) if _goes_on(e[1], text)), None):
                self._join(row, start[2])
            earlier.append((persona, text, row))
        return [self._root(row) for row in range(len(self._parents))]

    def _root(self, row: int) -> int:
        parents = self._parents
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    def _join(self, one: int, other: int) -> None:
        first, second = sorted((self._root(one), self._root(other)))
        self._parents[second] = first


def _plain(text: str) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.casefold().split("\n"))))


def _goes_on(start: str, text: str) -> bool:
    """A long start counts even within a line, since some files join turns with spaces."""
    return text[len(start) :][:1] in ("", "\n") or len(start) >= _TELLING_LENGTH


def _exchanges(said: list[str]) -> Iterator[int]:
    """Branches of a chat share these, as do prompts that hold only its latest turns."""
    for exchange in pairwise(said):
        if min(map(len, exchange)) >= _TELLING_LENGTH:
            yield hash(exchange)
