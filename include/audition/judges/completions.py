"""Finding a judge's answer in a chat completion, wherever the server puts the model's reasoning."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

from pydantic import BaseModel, Field, JsonValue

_WORD = re.compile(r"\w+")
# A judged reply cannot end a thought early: `quotable` removes all of these from it.
_THOUGHT_START = re.compile(r"\s*(<(?:think|thinking|thought|seed:think)>|\[THINK\]|<\|channel)")
_THOUGHT_END = re.compile(
    r"</(?:think|thinking|thought|seed:think)>|\[/THINK\]|<channel\|>|final<\|message\|>"
)
_WRAPPING = re.compile(r"</?answer>|<\|\w+\|>")
_CONTROL_TOKEN = re.compile(r"\s*<[^<>\s]+>\s*")


class _Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: list["_Token"] | None = None

    @property
    def letters(self) -> str:
        word = "" if _CONTROL_TOKEN.fullmatch(self.token) else self.token
        return "".join(_WORD.findall(word.casefold()))


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Part(BaseModel):
    type: str = "text"
    text: JsonValue = None


class _Message(BaseModel):
    content: str | list[_Part | str] | None = None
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
    def shows_reasoning(self) -> bool:
        return bool(
            self.reasoning
            or self.reasoning_content
            or any(re.search("think|reason", each.type) for each in self.parts)
            or _THOUGHT_START.match(self.text)
            or _THOUGHT_END.search(self.text)
        )


class _Choice(BaseModel):
    message: _Message
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _TokenCounts(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    completion_tokens_details: _TokenCounts | None = None


class ChatCompletion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def is_cut_off(self) -> bool:
        return self.choices[0].finish_reason in ("length", "model_length")

    @property
    def has_reasoned(self) -> bool:
        counts = self.usage and self.usage.completion_tokens_details  # all that OpenAI shows of it
        return self.choices[0].message.shows_reasoning or bool(counts and counts.reasoning_tokens)

    @cached_property
    def words(self) -> list[str]:
        """Those after the reasoning. A chat template may open the thought, so its end suffices."""
        text = _THOUGHT_END.split(self.choices[0].message.text)[-1]
        if _THOUGHT_START.match(text):
            return []
        return _WORD.findall(_WRAPPING.sub(" ", text).casefold())

    @cached_property
    def alternatives(self) -> list[_Token]:
        """The likeliest tokens in the place of the answer's first word, if the server gave them."""
        logprobs = self.choices[0].logprobs
        tokens = [each for each in (logprobs and logprobs.content) or [] if each.letters]
        if self.has_reasoned:
            tokens = _ending_with(tokens, "".join(self.words))
        if tokens and self.words and tokens[0].letters == self.words[0]:
            return tokens[0].top_logprobs or []
        return []

    def weights(self, answers: Sequence[str]) -> list[float] | None:
        """Only the first word counts: later ones may be quoted from the reply that is judged."""
        if not self.words or self.words[0] not in answers:
            return None
        weights = dict.fromkeys(answers, 0.0)
        for other in self.alternatives:
            if other.letters in weights and other.logprob is not None:
                weights[other.letters] += math.exp(min(other.logprob, 0))
        total = sum(weights.values())
        if not total > 0:
            return [float(answer == self.words[0]) for answer in answers]
        return [weight / total for weight in weights.values()]


def _ending_with(tokens: list[_Token], letters: str) -> list[_Token]:
    """The answer's tokens. Many servers list the reasoning's first, with no mark at their end."""
    start, found = len(tokens), ""
    while start and len(found) < len(letters):
        start -= 1
        found = tokens[start].letters + found
    return tokens[start:] if found == letters else []
