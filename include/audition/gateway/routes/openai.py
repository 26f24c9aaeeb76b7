"""OpenAI's routes, so that chat front ends can use a deployed model."""

import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, model_validator

from audition.arena.replies import new_reply_id
from audition.errors import InputError
from audition.gateway import chats
from audition.gateway.caller import Caller
from audition.gateway.refusals import Refusal
from audition.gateway.routes.bearer import Voter, VoterOrUser
from audition.gateway.streaming import Emit, ServerSentEvents
from audition.registry import blends
from audition.responders import OnText
from audition.schemas.chat import ChatRequest, Prediction
from audition.schemas.live import ARENA_MODEL
from audition.schemas.messages import Message, chat_of, speakers

router = APIRouter(prefix="/v1", tags=["OpenAI"])

_ARENA = {"id": ARENA_MODEL, "object": "model", "created": 0, "owned_by": "audition"}


class StreamOptions(BaseModel):
    include_usage: bool = False


class Completion(BaseModel):
    """Other fields are ignored: a model is sampled as it was submitted, and judged."""

    model: str = Field(description="A submission's id, or `arena` for the user's assigned model.")
    messages: list[Message] = Field(min_length=1, fail_fast=True)
    n: Literal[1] | None = 1
    seed: int | None = None
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    share: bool = Field(False, description="Not OpenAI's. The model's owner may read the chat.")
    user: object = Field(
        None, repr=False, description="Which of a backend's users this is. Ignored for other keys."
    )
    safety_identifier: object = Field(
        None, repr=False, description="OpenAI's newer name for `user`, read where that is unset."
    )

    @model_validator(mode="after")
    def _two_speakers(self) -> Self:
        speakers(self.messages)
        return self

    def speaker(self, caller: Caller) -> Caller:
        """OpenAI's clients send `user` as a matter of course, whatever their key."""
        if not caller.is_backend:
            return caller
        user = self.safety_identifier if self.user is None else self.user
        if not isinstance(user, str | None):
            raise InputError("`user` should be a string.")
        return caller.for_user(user)

    def as_chat(self) -> ChatRequest:
        seed = None if self.seed in (None, -1) else (self.seed or 0) % 2**62
        return chat_of(self.messages, speakers(self.messages)).model_copy(update={"seed": seed})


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
        return answer(chat, share=completion.share, on_text=on_text, reply_id=reply_id).prediction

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
