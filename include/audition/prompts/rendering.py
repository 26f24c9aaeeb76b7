"""Rendering a chat into at most so many tokens."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from audition.errors import InputError
from audition.schemas.chat import ChatRequest
from audition.schemas.formatter import Formatter, fill

_MOST_CHARACTERS_PER_TOKEN = 16  # on average over a prompt. Prose has about 4


class Tokens(Protocol):
    def count(self, text: str) -> int:
        """How many tokens the model receives for this text, special ones included."""

    def starts(self, text: str) -> list[int]:
        """The character offset at which each of the text's tokens starts, ascending."""

    def escape_special_tokens(self, text: str) -> str:
        """The text without anything that would be read as a control token."""


@dataclass(frozen=True)
class _Block:
    """Some of the chat's text, inside its template."""

    before: str
    text: str
    after: str
    divisible: bool = True

    def __str__(self) -> str:
        return self.before + self.text + self.after


def trim(chat: ChatRequest, limit: int) -> ChatRequest:
    """Without the text that is too far back to be in an input of `limit` tokens.

    It needs no tokenizer, and bounds the cost of everything that reads the chat afterwards.
    """
    most = limit * _MOST_CHARACTERS_PER_TOKEN
    turns, room = [], most
    for turn in reversed(chat.chat_history):
        if room <= 0:
            break
        turns.append(turn.model_copy(update={"message": turn.message[-most:]}))
        room -= max(len(turn.message), _MOST_CHARACTERS_PER_TOKEN)  # even an empty one has a token
    kept = {"memory": chat.memory[:most], "prompt": chat.prompt[-most:]}
    return chat.model_copy(update={**kept, "chat_history": tuple(reversed(turns))})


def render(chat: ChatRequest, formatter: Formatter, tokens: Tokens, limit: int) -> str:
    """The model's input, of `limit` tokens or fewer.

    Memory stays, takes at most half, and loses its end. Then the prompt loses its beginning,
    then the oldest history goes. Templates are never cut, so chat markup stays well formed.
    Tokens merge across joins, so every candidate is counted whole.
    """
    chat = trim(chat, limit)
    names = {
        "bot_name": tokens.escape_special_tokens(chat.bot_name),
        "user_name": tokens.escape_special_tokens(chat.user_name),
    }

    def block(template: str, placeholder: str, text: str, divisible: bool = True) -> _Block:
        before, after = template.split(f"{{{placeholder}}}")
        return _Block(
            fill(before, **names),
            tokens.escape_special_tokens(text),
            fill(after, **names),
            divisible,
        )

    memory = block(formatter.memory_template, "memory", chat.memory)
    head = _shorten_memory(memory, tokens, limit // 2)
    tail = fill(formatter.response_template, **names)
    body = [block(formatter.prompt_template, "prompt", chat.prompt)]
    for number, turn in enumerate(chat.chat_history, start=1):
        template = (
            formatter.bot_template if turn.sender == chat.bot_name else formatter.user_template
        )
        # Dropping the newest message whole would leave the model nothing to answer.
        divisible = not formatter.truncate_by_message or number == len(chat.chat_history)
        body.append(block(template, "message", turn.message, divisible))

    def fits(middle: str) -> bool:
        return tokens.count(head + middle + tail) <= limit

    if not fits(""):
        raise InputError(
            f"The formatter's templates and the names alone take more than {limit} tokens. "
            "Shorten them, or raise max_input_tokens."
        )
    return head + _keep_newest(body, tokens, fits) + tail


def _first(count: int, holds: Callable[[int], bool]) -> int:
    """The first index at which `holds` turns true, or `count`."""
    return bisect_left(range(count), True, key=holds)


def _shorten_memory(memory: _Block, tokens: Tokens, limit: int) -> str:
    if tokens.count(str(memory)) <= limit:
        return str(memory)
    ends = tokens.starts(memory.text)[: limit + 1][::-1]

    def cut(index: int) -> str:
        return str(replace(memory, text=memory.text[: ends[index]] if index < len(ends) else ""))

    return cut(_first(len(ends), lambda index: tokens.count(cut(index)) <= limit))


def _keep_newest(body: list[_Block], tokens: Tokens, fits: Callable[[str], bool]) -> str:
    def join(start: int) -> str:
        return "".join(map(str, body[start:]))

    if fits(join(0)):
        return join(0)
    start = _first(len(body), lambda index: fits(join(index)))
    kept, partial = join(start), body[start - 1]
    if not partial.divisible:
        return kept
    starts = tokens.starts(partial.text)

    def cut(index: int) -> str:
        text = partial.text[starts[index] :].lstrip() if index < len(starts) else ""
        return str(replace(partial, text=text)) + kept if text else kept

    return cut(_first(len(starts), lambda index: fits(cut(index))))
