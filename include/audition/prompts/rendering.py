"""Rendering a chat into at most so many tokens."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from audition.errors import InputError
from audition.prompts.latest import characters_in, cut_latest
from audition.schemas.chat import SYSTEM_NAME, ChatRequest, Turn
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
    chat = cut_latest(chat, lambda latest: characters_in(latest) <= most // 2)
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
    writer = _Writer(chat, formatter, tokens)
    memory = writer.block(formatter.memory_template, "memory", chat.memory)
    head = _shorten_memory(memory, tokens, limit // 2)

    def fits_whole(latest: ChatRequest) -> bool:
        turns = "".join(str(writer.turn(turn)) for turn in latest.chat_history)
        return tokens.count(head + turns + writer.reply_start(latest.prefill)) <= limit

    chat = cut_latest(chat, fits_whole)
    tail = writer.reply_start(chat.prefill)
    body = [writer.block(formatter.prompt_template, "prompt", chat.prompt)]
    for number, turn in enumerate(chat.chat_history, start=1):
        # Dropping the newest message whole would leave the model nothing to answer.
        divisible = not formatter.truncate_by_message or number == len(chat.chat_history)
        body.append(replace(writer.turn(turn), divisible=divisible))

    def fits(middle: str) -> bool:
        return tokens.count(head + middle + tail) <= limit

    if not fits(""):
        raise InputError(
            f"The formatter's templates and the names alone take more than {limit} tokens. "
            "Shorten them, or raise max_input_tokens.",
            subject="formatter",
        )
    return head + _keep_newest(body, tokens, fits) + tail


class _Writer:
    """Puts the parts of one chat into a formatter's templates."""

    def __init__(self, chat: ChatRequest, formatter: Formatter, tokens: Tokens) -> None:
        self._chat, self._formatter, self._escape = chat, formatter, tokens.escape_special_tokens
        self._names = {
            "bot_name": self._escape(chat.bot_name),
            "user_name": self._escape(chat.user_name),
        }
        self._system_template = formatter.system_template

    def block(self, template: str, placeholder: str, text: str, **names: str) -> _Block:
        before, after = (
            fill(part, **self._names | names) for part in template.split(f"{{{placeholder}}}")
        )
        return _Block(before, self._escape(text), after)

    def turn(self, turn: Turn) -> _Block:
        """A template with no place for the speaker's name gets it before the message."""
        chat, formatter, role = self._chat, self._formatter, self._chat.role_of(turn)
        template, placeholder, implied = formatter.user_template, "user_name", chat.user_name
        if role == "bot":
            template, placeholder, implied = formatter.bot_template, "bot_name", chat.bot_name
        elif role == "system" and self._system_template:
            template, implied = self._system_template, SYSTEM_NAME
        speaker = chat.speaker_of(turn)
        name = self._escape(speaker)
        block = self.block(template, "message", turn.message, **{placeholder: name})
        if speaker == implied or f"{{{placeholder}}}" in template:
            return block
        return replace(block, before=f"{block.before}{name}: ")

    def reply_start(self, prefill: str) -> str:
        start = fill(self._formatter.response_template, **self._names)
        # A tokenizer joins a space to the next word, so an input that ends in one reads as odd.
        if not (prefill := self._escape(prefill).lstrip().rstrip(" ")):
            return start
        opening = self._formatter.bot_template.partition("{message}")[0]
        gap = "" if start[-1:].isspace() else opening[len(opening.rstrip()) :]
        return start + gap + prefill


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
