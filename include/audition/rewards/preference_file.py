"""A file of preferences: JSON Lines in TRL's forms, as plain text or as lists of messages."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError, WrapValidator

from audition.errors import InputError, list_problems
from audition.inputs.json_rows import read_json_lines
from audition.judges.labels import Label, OptionalText, as_text
from audition.rewards.chat_groups import ChatGroups
from audition.rewards.examples import Example, Pair, Thumb
from audition.rewards.transcripts import messages_in
from audition.schemas.chat import ChatRequest
from audition.schemas.messages import Message, chat_of, unreadable

MAX_BYTES = 200_000_000
MAX_ROWS = 100_000
MAX_TURNS = 40  # the latest are kept, which are more than a reward model reads


def _tidy(value: object) -> str:
    return as_text(value).replace("\r\n", "\n")


def _tidy_message(message: object) -> object:
    if not (isinstance(message, dict) and {"role", "content"} <= message.keys()):
        raise ValueError('should be a message, such as {"role": "user", "content": "Hi"}')
    content = message["content"]
    return message | {
        "role": _tidy(message["role"]).lower(),
        "content": content if isinstance(content, list) else _tidy(content),
    }


class _Row(BaseModel):
    chat_id: OptionalText = ""


# Or plain text. As a union, each problem would be reported once for each form.
_Messages = Annotated[
    list[Annotated[Message, BeforeValidator(_tidy_message)]],
    WrapValidator(lambda value, check: check(value) if isinstance(value, list) else _tidy(value)),
]
Said = str | list[Message]


class _PairRow(_Row):
    prompt: _Messages | None = None
    chosen: _Messages
    rejected: _Messages


class _ThumbRow(_Row):
    prompt: _Messages
    completion: _Messages
    label: Label


def read_preferences(file: Path) -> list[Example]:
    """Each example's `chat_id` names the first line of its chat."""
    groups, lines, examples = ChatGroups(), [], []
    for line, fields in read_json_lines(file, MAX_BYTES, MAX_ROWS):
        try:
            example = _example(fields)
        except ValidationError as error:
            raise InputError(
                f"{file}, line {line}, is not valid:\n{list_problems(error)}"
            ) from None
        except ValueError as error:
            raise InputError(f"{file}, line {line}, is not valid: {error}.") from None
        groups.add(example.chat_id, chat := example.chat)
        recent = chat.model_copy(update={"chat_history": chat.chat_history[-MAX_TURNS:]})
        examples.append(example.model_copy(update={"chat": recent}))
        lines.append(line)
    for place, first in enumerate(groups.groups()):
        examples[place] = examples[place].model_copy(update={"chat_id": f"line {lines[first]}"})
    return examples


def _example(fields: dict[str, Any]) -> Example:
    if "completion" in fields and fields.get("chosen") is None:
        thumb = _ThumbRow.model_validate(fields)
        chat, reply = _chat_and_reply(thumb.prompt, thumb.completion, "completion")
        return Thumb(chat_id=thumb.chat_id, chat=chat, reply=reply, up=thumb.label)
    row = _PairRow.model_validate(fields)
    chat, chosen = _chat_and_reply(row.prompt, row.chosen, "chosen")
    other, rejected = _chat_and_reply(row.prompt, row.rejected, "rejected")
    if (chat.memory, chat.chat_history) != (other.memory, other.chat_history):
        raise ValueError("chosen and rejected should differ only in their last message")
    return Pair(chat_id=row.chat_id, chat=chat, chosen=chosen, rejected=rejected)


def _chat_and_reply(prompt: Said | None, answer: Said, field: str) -> tuple[ChatRequest, str]:
    """An answer may hold the whole chat, as TRL's implicit prompts do."""
    before = messages_in(prompt) if isinstance(prompt, str) else prompt or []
    if isinstance(answer, list):
        messages = answer
    elif prompt is None:
        messages = messages_in(answer)
    else:
        messages = [Message.model_validate({"role": "assistant", "content": answer})]
    if prompt is None and len(messages) < 2:
        raise ValueError("it has no prompt")
    if not messages or messages[-1].role != "assistant":
        raise ValueError(f"{field} should end with a message of the assistant's")
    for problem in chain(unreadable(before, "prompt"), unreadable(messages, field)):
        raise ValueError(problem)
    *earlier, reply = messages
    if earlier and (isinstance(prompt, str) or earlier[: len(before)] == before):
        before = []
    before = [*before, *earlier]
    if before and before[-1].role == "assistant" and not (before[-1].text or reply.name):
        reply = reply.model_copy(update={"name": before[-1].name})  # the "Ines:" that asks for it
    return chat_of(before, reply), reply.text
