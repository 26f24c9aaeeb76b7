"""A chat as a list of messages with roles, as OpenAI's API and TRL's data sets write one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from audition.schemas.chat import MAX_TEXT, SYSTEM_NAME, ChatRequest, Turn, TurnRole

# SillyTavern gives these names to system messages, and RisuAI to the user's and the assistant's.
_EXAMPLE_ROLES: dict[str | None, TurnRole] = {"example_user": "user", "example_assistant": "bot"}
_ROLES: dict[str, TurnRole] = {"assistant": "bot", "user": "user"}
# SillyTavern's default words, before each example and the chat, and for who is next in a group.
_HEADING = re.compile(r"\[(?:Example|Start a new) [^\]\n]*\]", re.IGNORECASE)
_NEXT_SPEAKER = re.compile(r"Write the next reply only as ([^\]\n]{1,200}?)\.?\]")
_NOT_IN_A_NAME = re.compile(r"[\W_]")  # OpenAI takes no space in one, so Mary Ann is Mary_Ann
_LONGEST_NAME = 200
_TEXT_PARTS = ("text", "refusal", "input_text", "output_text")  # the last two are from Responses


@dataclass(slots=True)  # a body may hold thousands
class Part:
    type: str
    text: str | None = None
    refusal: str | None = None


_Parts = Annotated[list[Part], Field(fail_fast=True)]


def _as_parts(content: Any) -> Any:
    """As a union, each problem would be reported once for each form."""
    if not isinstance(content, str | list | None):
        raise ValueError("should be text, or a list of parts with text")
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class Message(BaseModel, str_max_length=MAX_TEXT):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[
        _Parts, BeforeValidator(_as_parts, json_schema_input_type=str | _Parts | None)
    ] = []
    name: str | None = Field(None, max_length=_LONGEST_NAME)
    # These are read only to be refused.
    tool_calls: object = None
    function_call: object = None
    audio: object = None

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (part.text or part.refusal for part in self.content)))

    @property
    def turn_role(self) -> TurnRole:
        return _EXAMPLE_ROLES.get(self.name) or _ROLES.get(self.role, "system")

    @property
    def is_example(self) -> bool:
        return self.name in _EXAMPLE_ROLES

    @property
    def speaker(self) -> str:
        """Blank if the message names none."""
        return "" if self.is_example else (self.name or "").strip()


def unreadable(messages: Sequence[Message], field: str) -> Iterator[str]:
    """A sentence, without its full stop, for each message that is more than text."""
    for number, message in enumerate(messages):
        at = f"{field}.{number}"
        if message.role in ("tool", "function"):
            yield f"{at}.role is {message.role}, but only text is read, and no tool is called"
        for name in ("tool_calls", "function_call", "audio"):
            if getattr(message, name):
                yield f"{at} has {name}, but only text is read"
        for part in message.content:
            if part.type not in _TEXT_PARTS:
                yield f"{at} has a part of the type {part.type!r:.40}, but only text is read"


def chat_of(messages: Sequence[Message], reply: Message | None = None) -> ChatRequest:
    """`reply` is the assistant's message that comes next. If it has a name, that is who replies.

    Examples are the prompt, and system messages before the chat starts are the memory. Each other
    message stays at its place. Empty ones are left out.
    """
    names = {"bot": "Bot", "user": "User", "system": SYSTEM_NAME}
    names |= {m.turn_role: m.speaker for m in reversed(messages) if m.speaker and _is_spoken(m)}
    filled = [message for message in messages if message.text.strip()]
    bot_name = (reply and reply.speaker) or _called_on(filled) or names["bot"]
    if not any(m.speaker for m in messages if m.role == "assistant"):
        names["bot"] = bot_name
    has_examples = any(message.is_example for message in filled)
    known = {_folded(message.speaker) for message in messages} - {""}

    memory, examples, said = [], [], list[Message]()
    for message in filled:
        is_system = message.turn_role == "system"
        if message.is_example:
            name = names[message.turn_role]
            label = _label_of(message.text)
            is_labelled = label in known or label == _folded(name)
            examples.append(message.text if is_labelled else f"{name}: {message.text.strip()}")
        elif has_examples and is_system and _HEADING.fullmatch(message.text.strip()):
            examples.append(message.text)
        elif is_system and not said:
            memory.append(message.text)
        else:
            said.append(message)
    chat = ChatRequest(
        memory="\n".join(memory),
        prompt="\n".join(examples),
        bot_name=bot_name,
        user_name=names["user"],
    )
    turns = (
        chat.turn_by(m.turn_role, m.speaker or names[m.turn_role], _unlabelled(m)) for m in said
    )
    return chat.model_copy(update={"chat_history": tuple(t for t in turns if t.message.strip())})


def chat_to_continue(messages: Sequence[Message]) -> ChatRequest:
    """A last message of the assistant's is the start of the reply."""
    # A front end's unfilled slot for a last instruction must not turn a prefill into a turn.
    kept = [m for m in messages if m.turn_role != "system" or m.text.strip()]
    if not kept or kept[-1].role != "assistant" or kept[-1].is_example:
        return chat_of(kept)
    *before, last = kept
    return chat_of(before, last).model_copy(update={"prefill": _unlabelled(last).lstrip()})


def message_of(chat: ChatRequest, turn: Turn) -> dict[str, str]:
    role = chat.role_of(turn)
    said = {"role": "assistant" if role == "bot" else role, "content": turn.message}
    return said | {"name": turn.sender}


def _is_spoken(message: Message) -> bool:
    return message.turn_role != "system" and not message.is_example


def _called_on(messages: Sequence[Message]) -> str | None:
    """Which character of a group the system messages at the chat's end ask for."""
    named = (m.speaker for m in messages if m.role == "assistant" and m.speaker)
    characters = {_folded(name): name for name in named}
    last = takewhile(lambda message: message.turn_role == "system", reversed(messages))
    asked = "\n".join(message.text for message in last)
    if characters and (wanted := _NEXT_SPEAKER.search(asked)):
        return characters.get(_folded(wanted[1]), wanted[1])
    return None


def _unlabelled(message: Message) -> str:
    """A front end may write the name into the text as well. The formatter writes it once."""
    if message.speaker and _label_of(message.text) == _folded(message.speaker):
        return message.text.partition(":")[2].lstrip()
    return message.text


def _label_of(text: str) -> str | None:
    label, colon, _ = text[: _LONGEST_NAME + 1].partition(":")
    return _folded(label.strip()) if colon else None


def _folded(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name)
