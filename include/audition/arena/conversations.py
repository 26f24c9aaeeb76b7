"""Telling a new conversation, a next message and a retry apart, in requests that name none.

A request is compared with an earlier one by its last few messages, so a front end may drop the
oldest, and may trim or restyle a reply.
"""

from enum import Enum, auto
from typing import NamedTuple

from audition.schemas.chat import ChatRequest

_NEAR = 3  # messages, within which an earlier request's end is looked for


class Step(Enum):
    NEXT_MESSAGE = auto()
    RETRY = auto()


class _Said(NamedTuple):
    is_bot: bool
    message: str


def step_from(earlier: ChatRequest, reply: str, chat: ChatRequest) -> Step | None:
    """How `chat` follows an earlier request and the reply to it. None if it does not."""
    old, new = _said(earlier), _said(chat)
    # Two characters may be greeted alike. Later on, a system prompt may differ by the time of day.
    is_under_way = sum(not is_bot for is_bot, _ in new) > 1
    replied = {reply.strip(), (earlier.prefill + reply).strip()}
    if new == old:
        if chat.prefill != earlier.prefill and chat.prefill.strip() in replied - {""}:
            return Step.NEXT_MESSAGE  # asking for more of a reply is no rejection of it
        same_bot = (chat.bot_name, chat.memory) == (earlier.bot_name, earlier.memory)
        return Step.RETRY if same_bot or is_under_way else None
    near = new[-_NEAR - 1 : -1] if new and not new[-1].is_bot else new[-_NEAR:]
    has_reply = any(is_bot and message.strip() in replied for is_bot, message in near)
    has_message = bool(old) and not old[-1].is_bot and old[-1] in near
    is_edited = is_under_way and new[:-1] == old[:-1] and len(new) > 1
    return Step.NEXT_MESSAGE if has_reply or has_message or is_edited else None


def _said(chat: ChatRequest) -> list[_Said]:
    """Without system messages, which a front end keeps moving to the chat's end."""
    return [_Said(chat.role_of(turn) == "bot", turn.message) for turn in chat.spoken]
