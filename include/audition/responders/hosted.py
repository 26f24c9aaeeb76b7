"""A submission whose weights one of our own services holds."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from audition.prompts.rendering import trim
from audition.schemas.chat import ChatRequest
from audition.serving.client import PredictorClient
from audition.serving.engine import OnText
from audition.serving.protocol import Answer, ReplyRequest, Variant
from audition.settings.pipeline import Deadlines


class HostedData(BaseModel):
    kind: Literal["hosted"] = "hosted"
    url: str = Field(repr=False)  # it may hold the service's password
    variant: Variant = Variant()


@dataclass(frozen=True)
class HostedResponder:
    data: HostedData
    caller: str
    deadlines: Deadlines

    def answer(self, chat: ChatRequest, on_text: OnText | None = None) -> Answer:
        params, deadlines = self.data.variant.generation_params, self.deadlines
        request = ReplyRequest(
            chat=trim(chat, params.max_input_tokens),
            variant=self.data.variant,
            caller=self.caller,
            queue_seconds=deadlines.queue_seconds,
            work_seconds=deadlines.request_seconds
            + deadlines.extra_seconds(params.max_output_tokens),
            stream=on_text is not None,
        )
        client = PredictorClient(self.data.url, deadlines.silence_seconds)
        return client.reply(request, on_text or (lambda _: None))
