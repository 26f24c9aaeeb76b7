"""OpenAI's routes, so that chat front ends can use a deployed model."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError

from audition.arena.replies import new_reply_id
from audition.errors import InputError
from audition.gateway import chats
from audition.gateway.caller import Caller
from audition.gateway.refusals import Refusal
from audition.gateway.routes.bearer import Voter, VoterOrUser
from audition.gateway.streaming import Emit, ServerSentEvents
from audition.registry import blends
from audition.responders import OnText
from audition.schemas.chat import MAX_TEXT, ChatRequest, Prediction
from audition.schemas.live import ARENA_MODEL
from audition.schemas.messages import Message, chat_of, chat_to_continue, unreadable

router = APIRouter(prefix="/v1", tags=["OpenAI"])

_ARENA = {"id": ARENA_MODEL, "object": "model", "created": 0, "owned_by": "audition"}


NO_SUCH_ROUTE = (
    "Of OpenAI's API only POST /v1/chat/completions and GET /v1/models are served, so send the "
    "chat as messages to /v1/chat/completions."
)


class StreamOptions(BaseModel):
    include_usage: bool | None = False


class Completion(BaseModel):
    """Other fields are ignored: a model is sampled as it was submitted, and judged."""

    model: str = Field(description="A submission's id, or `arena` for the user's assigned model.")
    messages: list[Message] = Field(min_length=1, fail_fast=True)
    n: int | None = 1
    seed: int | None = None
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    share: bool | None = Field(
        False, description="Not OpenAI's. The model's owner may read the chat."
    )
    user: object = Field(
        None, repr=False, description="Which of a backend's users this is. Ignored for other keys."
    )
    safety_identifier: object = Field(
        None, repr=False, description="OpenAI's newer name for `user`, read where that is unset."
    )
    continue_final_message: bool | None = Field(
        True, description="vLLM's. With false, a last message of the assistant's is no prefill."
    )
    # These are read only to refuse what a reply in plain text would not satisfy.
    tool_choice: object = None
    function_call: object = None
    modalities: list[str] | None = Field(None, fail_fast=True)
    response_format: dict[str, Any] | None = None

    def speaker(self, caller: Caller) -> Caller:
        """OpenAI's clients send `user` as a matter of course, whatever their key."""
        if not caller.is_backend:
            return caller
        user = self.safety_identifier if self.user is None else self.user
        if not isinstance(user, str | None):
            raise InputError("`user` should be a string.")
        return caller.for_user(user)

    def as_chat(self) -> ChatRequest:
        for problem in self._unservable():
            raise InputError(f"{problem}.")
        read = chat_of if self.continue_final_message is False else chat_to_continue
        seed = None if self.seed in (None, -1) else (self.seed or 0) % 2**62
        try:
            return read(self.messages).model_copy(update={"seed": seed})
        except ValidationError:  # each part is short enough, but several are joined
            raise Refusal(413, f"messages has a text of over {MAX_TEXT:,} characters.") from None

    def _unservable(self) -> Iterator[str]:
        yield from unreadable(self.messages, "messages")
        if self.n not in (None, 1):
            yield "n: should be 1, since a model gives one reply to a request"
        for name in ("tool_choice", "function_call"):
            if (getattr(self, name) or "auto") not in ("auto", "none"):
                yield f"{name} demands a call, but a model here writes only text and calls no tool"
        if set(self.modalities or ()) - {"text"}:
            yield "modalities asks for more than text, but a model here writes only text"
        if (self.response_format or {}).get("type") not in (None, "text"):
            yield "response_format asks for a fixed format, but a model here writes only free text"


def is_meant_for_it(path: str) -> bool:
    """Also where a front end was given a base URL with too much or too little."""
    return path.startswith("/v1/") or path.endswith("/completions")


def _models(caller: Voter) -> dict[str, dict[str, Any]]:
    return {
        each.id: {
            "id": each.id,
            "object": "model",
            "created": int(each.created_at.timestamp()),
            "owned_by": each.developer_uid,
        }
        for each in chats.models(caller)
    }


@router.get("/models")
def list_models(caller: Voter) -> dict[str, Any]:
    """List the admitted models that are running, and your own. For a backend, `arena` is first."""
    arena = [_ARENA] if caller.is_backend else []
    return {"object": "list", "data": [*arena, *_models(caller).values()]}


@router.get("/models/{submission_id}")
def get_model(caller: Voter, submission_id: str) -> dict[str, Any]:
    """Get one of those models."""
    if submission_id == ARENA_MODEL:
        return _ARENA
    if model := _models(caller).get(submission_id):
        return model
    raise Refusal(404, f"There is no model {submission_id!r:.80} that you can chat with.")


@router.post("/chat/completions")
def complete(caller: VoterOrUser, completion: Completion) -> Response:
    """With `stream`, a model of `best_of` 1 sends its tokens as they are made.

    Any other sends its reply in one piece, since the best of several is known only at the end.
    """
    caller = completion.speaker(caller)
    chat = completion.as_chat()
    reply_id = new_reply_id()
    head: dict[str, Any] = {"id": reply_id, "created": int(time.time())}
    longest: dict[str, int] = {}

    def on_model(id_: str) -> None:
        head["model"] = id_
        with caller.gateway.registry.read() as session:
            for each in blends.answering(session, caller.find(session, id_)):
                longest[each.id] = each.spec.generation_params.max_output_tokens

    if completion.model == ARENA_MODEL:
        answer = partial(chats.arena_chat, caller, on_model=on_model)
    else:
        on_model(completion.model)
        answer = partial(chats.chat, caller, completion.model)

    def ask(on_text: OnText | None) -> Prediction:
        share = bool(completion.share)
        return answer(chat, share=share, on_text=on_text, reply_id=reply_id).prediction

    def ending(prediction: Prediction) -> dict[str, Any]:
        return _ending(prediction, longest[prediction.member or head["model"]])

    if completion.stream:
        with_usage = bool(completion.stream_options and completion.stream_options.include_usage)
        return ServerSentEvents(partial(_stream, ask, head, ending, with_usage))
    prediction = ask(None)
    message = {"role": "assistant", "content": prediction.model_output}
    choices = [ending(prediction) | {"message": message}]
    whole = {"object": "chat.completion", "choices": choices, "usage": _usage(prediction)}
    return JSONResponse(head | whole)


def _stream(
    ask: Callable[[OnText], Prediction],
    head: dict[str, Any],
    ending: Callable[[Prediction], dict[str, Any]],
    with_usage: bool,
    emit: Emit,
) -> None:
    role = {"role": "assistant"}  # only the first piece has it

    def send(**fields: object) -> None:
        emit(json.dumps({**head, "object": "chat.completion.chunk", **fields}))

    def send_text(text: str) -> None:
        send(choices=[{"index": 0, "delta": role | {"content": text}, "finish_reason": None}])
        role.clear()

    prediction = ask(lambda text: send_text(text) if text else emit(""))
    if role:  # the reply is empty
        send_text("")
    send(choices=[ending(prediction) | {"delta": {}}])
    if with_usage:
        send(choices=[], usage=_usage(prediction))
    emit("[DONE]")


def _ending(prediction: Prediction, longest: int) -> dict[str, Any]:
    reason = "length" if prediction.output_tokens >= longest else "stop"
    return {"index": 0, "finish_reason": "content_filter" if prediction.refused else reason}


def _usage(prediction: Prediction) -> dict[str, int]:
    return {
        "prompt_tokens": prediction.prompt_tokens,
        "completion_tokens": prediction.output_tokens,
        "total_tokens": prediction.prompt_tokens + prediction.output_tokens,
    }
