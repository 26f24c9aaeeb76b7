"""OpenAI's routes, so that chat front ends can use a deployed model."""

import json
import time
from typing import Any, Literal, Self

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, model_validator

from audition.gateway import chats
from audition.gateway.refusals import Refusal
from audition.gateway.routes.bearer import Voter
from audition.schemas.chat import MAX_TEXT, ChatRequest, Turn

router = APIRouter(prefix="/v1", tags=["OpenAI"])


class Part(BaseModel, str_max_length=MAX_TEXT):
    type: Literal["text"]
    text: str


class Message(BaseModel, str_max_length=MAX_TEXT):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Part] | None = None
    name: str | None = Field(None, max_length=200)

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class StreamOptions(BaseModel):
    include_usage: bool = False


class Completion(BaseModel):
    """Other fields are ignored: a model is sampled as it was submitted, and judged."""

    model: str
    messages: list[Message] = Field(min_length=1, fail_fast=True)
    n: Literal[1] | None = 1
    seed: int | None = None
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    share: bool = Field(False, description="Not OpenAI's. The model's owner may read the chat.")

    def name_of(self, role: str, otherwise: str) -> str:
        return next((m.name for m in self.messages if m.role == role and m.name), otherwise)

    @model_validator(mode="after")
    def _two_speakers(self) -> Self:
        if self.name_of("assistant", "Bot") == self.name_of("user", "User"):
            raise ValueError("the assistant and the user need different names")
        return self

    def as_chat(self) -> ChatRequest:
        names = {
            "assistant": self.name_of("assistant", "Bot"),
            "user": self.name_of("user", "User"),
        }
        said = [
            Turn(sender=names[m.role], message=m.text) for m in self.messages if m.role in names
        ]
        return ChatRequest(
            memory="\n".join(m.text for m in self.messages if m.role not in names),
            bot_name=names["assistant"],
            user_name=names["user"],
            chat_history=tuple(said),
            seed=None if self.seed in (None, -1) else (self.seed or 0) % 2**62,
        )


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
    """The admitted models that are running, and your own."""
    return {"object": "list", "data": list(_models(caller).values())}


@router.get("/models/{submission_id}")
def get_model(caller: Voter, submission_id: str) -> dict[str, Any]:
    if model := _models(caller).get(submission_id):
        return model
    raise Refusal(404, f"There is no model {submission_id!r:.80} that you can chat with.")


@router.post("/chat/completions")
def complete(caller: Voter, completion: Completion) -> Response:
    """A stream has the reply in one piece, since the best of several is known only at the end."""
    reply = chats.chat(caller, completion.model, completion.as_chat(), share=completion.share)
    prediction = reply.prediction
    tokens = prediction.output_tokens
    with caller.gateway.registry.read() as session:
        longest = caller.find(session, completion.model).spec.generation_params.max_output_tokens
    message = {"role": "assistant", "content": prediction.model_output}
    end = {"index": 0, "finish_reason": "length" if tokens >= longest else "stop"}
    usage = {
        "prompt_tokens": prediction.prompt_tokens,
        "completion_tokens": tokens,
        "total_tokens": prediction.prompt_tokens + tokens,
    }
    head = {"id": reply.reply_id, "created": int(time.time()), "model": completion.model}
    if not completion.stream:
        whole = {"object": "chat.completion", "choices": [end | {"message": message}]}
        return JSONResponse({**head, **whole, "usage": usage})
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [end | {"delta": {}}]},
    ]
    if completion.stream_options and completion.stream_options.include_usage:
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps({**head, "object": "chat.completion.chunk", **each}) for each in chunks]
    stream = "".join(f"data: {event}\n\n" for event in (*events, "[DONE]"))
    return Response(stream, media_type="text/event-stream")
