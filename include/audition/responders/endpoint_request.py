"""A chat and its generation parameters, as the body of a chat completion's request."""

import math
from collections.abc import Iterable
from typing import Any

from audition.errors import UNSTORABLE
from audition.prompts.latest import cut_latest
from audition.schemas.chat import SYSTEM_NAME, ChatRequest, Turn
from audition.schemas.endpoint import EndpointFacts, EndpointSpec
from audition.schemas.spec import GenerationParams

Messages = list[dict[str, str]]

BYTES_PER_TOKEN = 4  # of UTF-8. An estimate, since only the server has the model's tokenizer
LIMIT_NAMES = ("max_tokens", "max_completion_tokens")  # more servers know the first
SAMPLING = ("temperature", "top_p", "presence_penalty", "frequency_penalty")
_NOT_IN_THE_PROTOCOL = ("min_p", "top_k", "repetition_penalty", "min_output_tokens")
_MAX_STOPS = 4
_SEEDS = 2**31  # some servers hold a seed in 32 bits
# Servers want the user to have spoken last, or else they extend the bot's own last message.
_NUDGE = "(Continue.)"
# The protocol has no prefill, so it is sent as a message, with this after it.
_CARRY_ON = "(Continue your last message from exactly where it stops. Do not repeat any of it.)"
_UNNAMED = ChatRequest()


def tokens_in(text: str) -> int:
    return math.ceil(len(_encoded(text)) / BYTES_PER_TOKEN)


def messages_of(
    chat: ChatRequest, max_input_tokens: int, *, alternating: bool, late_system: bool = True
) -> Messages:
    """The persona and the scene are the system message. The chat is cut as a hosted model's is.

    Without `late_system`, a system message within the chat is sent as the user's, with its name.
    """
    room = max_input_tokens * BYTES_PER_TOKEN
    memory = _encoded(chat.memory)[: room // 2].decode(errors="ignore")
    room -= len(_encoded(memory))
    named = _roles_to_name(chat) | ({"system"} if alternating or not late_system else set())

    def label(turn: Turn) -> str:
        role, speaker = chat.role_of(turn), chat.speaker_of(turn)
        is_named = role in named or (role == "system" and speaker != SYSTEM_NAME)
        return _encoded(f"{speaker}: ").decode() if is_named else ""

    def size(turn: Turn) -> int:
        return len(_encoded(label(turn) + turn.message)) + BYTES_PER_TOKEN

    chat = cut_latest(chat, lambda latest: sum(map(size, _with_prefill(latest))) <= room)
    roles = {"bot": "assistant", "system": "user" if "system" in named else "system"}
    turns: list[tuple[str, str]] = []
    for turn in reversed(_with_prefill(chat)):
        if room <= 0:
            break
        if (text := _last_bytes(turn.message, room)).strip():
            turns.append((roles.get(chat.role_of(turn), "user"), label(turn) + text))
        room -= size(turn)
    turns.reverse()
    if not turns or turns[-1][0] == "assistant":
        turns.append(("user", _CARRY_ON if chat.prefill.strip() else _NUDGE))
    parts = (_introduction(chat), memory, _last_bytes(chat.prompt, room))
    system = "\n\n".join(part.strip() for part in parts if part.strip())
    if not alternating:
        return _merged([("system", system), *turns])
    if not system and turns[0][0] == "assistant":
        system = _NUDGE
    return _merged([("user", system), *turns])


def transcript(messages: Messages) -> str:
    """What a record shows as the model's input."""
    return "".join(f"{each['role']}: {each['content']}\n" for each in messages) + "assistant:"


def options_of(
    endpoint: EndpointSpec, params: GenerationParams, omitted: Iterable[str]
) -> dict[str, Any]:
    """What every request has beside its messages, less the fields that this server cannot take."""
    omitted = set(omitted)
    limit = next(name for name in LIMIT_NAMES if name not in omitted)
    options: dict[str, Any] = {name: getattr(params, name) for name in SAMPLING}
    # A stopping word would end a thought, and with it the reply.
    if params.stopping_words and not endpoint.reasoning_tokens:
        options["stop"] = list(params.stopping_words[:_MAX_STOPS])
    if endpoint.reasoning_effort:
        options["reasoning_effort"] = endpoint.reasoning_effort
    return {
        "model": endpoint.model,
        limit: params.max_output_tokens + endpoint.reasoning_tokens,
        **{name: value for name, value in options.items() if name not in omitted},
    }


def sample_options(
    facts: EndpointFacts, seed: int | None, first: int, count: int, *, stream: bool
) -> dict[str, Any]:
    """For the request that asks for `count` samples, from the `first` on."""
    options: dict[str, Any] = {}
    if seed is not None and "seed" not in facts.omitted:
        options["seed"] = (seed + first) % _SEEDS
    if count > 1 and "n" not in facts.omitted:  # OpenAI's newer models refuse even an n of 1
        options["n"] = count
    if stream and "stream" not in facts.omitted:
        options |= {"stream": True, "stream_options": {"include_usage": True}}
    return options


def unsent_settings(omitted: Iterable[str]) -> tuple[str, ...]:
    """The generation parameters that have no effect. Stopping words always have: we cut at them."""
    return (*(name for name in SAMPLING if name in set(omitted)), *_NOT_IN_THE_PROTOCOL)


def echoes_of(chat: ChatRequest) -> list[str]:
    """What a server may write before its reply, in this order, since `messages_of` showed it."""
    label = [f"{chat.bot_name}:"] if "bot" in _roles_to_name(chat) else []
    return [*label, *filter(None, [chat.prefill.strip()])]


def _roles_to_name(chat: ChatRequest) -> set[str]:
    """Those with several speakers. A name goes in the text, since most servers drop `name`."""
    usual = {"bot": chat.bot_name, "user": chat.user_name}
    return {turn.role for turn in chat.spoken if turn.role and turn.sender != usual[turn.role]}


def _with_prefill(chat: ChatRequest) -> tuple[Turn, ...]:
    begun = [Turn(sender=chat.bot_name, message=chat.prefill)] if chat.prefill else []
    return (*chat.chat_history, *begun)


def _introduction(chat: ChatRequest) -> str:
    """A message's role does not say who speaks. An unnamed chat gets only what it brings."""
    said = []
    if chat.bot_name != _UNNAMED.bot_name:
        said.append(f"You are {chat.bot_name}. Reply as {chat.bot_name}.")
    if chat.user_name != _UNNAMED.user_name:
        said.append(f"You are talking with {chat.user_name}.")
    return " ".join(said)


def _merged(turns: list[tuple[str, str]]) -> Messages:
    """Many chat templates refuse two messages of one role in a row."""
    messages: Messages = []
    for role, text in turns:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n\n{text}"
        elif text:
            messages.append({"role": role, "content": text})
    return messages


def _last_bytes(text: str, room: int) -> str:
    return _encoded(text[-room:])[-room:].decode(errors="ignore") if room > 0 else ""


def _encoded(text: str) -> bytes:
    return UNSTORABLE.sub("\ufffd", text).encode()
