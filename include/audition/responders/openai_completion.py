"""A chat completion, wherever its server puts the model's reasoning."""

import re
from functools import cached_property
from typing import Annotated

from pydantic import BaseModel, Field, JsonValue

from audition.prompts import thoughts

_Count = Annotated[int, Field(ge=0, le=10_000_000)]


class _Part(BaseModel):
    type: str = "text"
    text: JsonValue = None


class Message(BaseModel):
    """Or a stream's piece of one."""

    content: str | list[_Part | str] | None = None
    refusal: str | None = None
    reasoning: JsonValue = None  # vLLM, Ollama and OpenRouter
    reasoning_content: JsonValue = None  # DeepSeek and llama.cpp

    @cached_property
    def parts(self) -> list[_Part]:
        given = self.content if isinstance(self.content, list) else [self.content or ""]
        return [_Part(text=each) if isinstance(each, str) else each for each in given]

    @cached_property
    def text(self) -> str:
        said = (each.text for each in self.parts if each.type in ("text", "output_text"))
        return "".join(each for each in said if isinstance(each, str))

    @property
    def after_reasoning(self) -> str:
        """A chat template may open the thought, so its end suffices.

        A judged reply cannot end a thought early: the gates remove every such tag from it.
        """
        text = thoughts.CLOSING.split(self.text)[-1]
        return "" if thoughts.OPENING.match(text.lstrip()) else text

    @property
    def shows_reasoning(self) -> bool:
        return bool(
            self.reasoning
            or self.reasoning_content
            or any(re.search("think|reason", each.type) for each in self.parts)
            or thoughts.TAG.search(self.text)
        )


class _OutputCounts(BaseModel):
    reasoning_tokens: _Count | None = None


class TokenCounts(BaseModel):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None  # of all choices, with their reasoning
    completion_tokens_details: _OutputCounts | None = None

    @property
    def reasoning_tokens(self) -> int:
        """All that OpenAI shows of the reasoning."""
        details = self.completion_tokens_details
        return (details and details.reasoning_tokens) or 0


class Choice(BaseModel):
    message: Message
    finish_reason: str | None = None

    @property
    def is_cut_off(self) -> bool:
        return self.finish_reason in ("length", "model_length")
