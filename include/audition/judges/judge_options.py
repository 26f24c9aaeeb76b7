"""Finding out which options a large judge's server takes.

Servers word their refusals as they like, so each option is tried by itself. The trial question is
our own, so that no reply can change how the others are judged.
"""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from audition.errors import PlatformError
from audition.judges.completions import ChatCompletion
from audition.judges.endpoint import Refused
from audition.settings.gates import JudgeEndpoint

log = logging.getLogger(__name__)

Options = Mapping[str, Any]

TOKENS_TO_ANSWER = 8
OUT_OF_TOKENS = (
    "The large judge spent all its tokens on reasoning. "
    "Raise large_judge.max_completion_tokens, or lower large_judge.reasoning_effort."
)
_TRIAL = "Is water wet? Answer yes or no."
_TOKENS_TO_REASON = 16_384
# OpenAI's reasoning models take only the second. Mistral refuses that, and others pass over it.
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
_LOGPROBS = ({"logprobs": True, "top_logprobs": 20}, {"logprobs": True, "top_logprobs": 5})
# It takes a temperature from a model that reasons, and documents that this has no effect.
_IGNORES_TEMPERATURE = "api.deepseek.com"


@dataclass(frozen=True)
class Sampling:
    options: Options
    limits: Sequence[Options]  # on an answer's length, the shortest first
    reasons: bool = False


def settle(endpoint: JudgeEndpoint, complete: Callable[[str, Options], ChatCompletion]) -> Sampling:
    trials = _Trials(endpoint, complete)
    return trials.all_at_once() or trials.one_by_one()


class _Trials:
    def __init__(
        self, endpoint: JudgeEndpoint, complete: Callable[[str, Options], ChatCompletion]
    ) -> None:
        self._endpoint, self._complete = endpoint, complete
        self._room = endpoint.max_completion_tokens or _TOKENS_TO_REASON
        effort = endpoint.reasoning_effort
        self._effort = {"reasoning_effort": effort} if effort else {}
        self._reasons = False
        self._refusal: Refused | None = None

    def all_at_once(self) -> Sampling | None:
        """For the usual model, which answers in a word."""
        short, roomy = {"max_tokens": TOKENS_TO_ANSWER}, {"max_tokens": self._room}
        for logprobs in (*_LOGPROBS, {}):
            options = {"temperature": 0, **self._effort, **logprobs}
            if answer := self._try({**options, **short}):
                if answer.is_cut_off or self._reasons:
                    return None
                if not logprobs:
                    self._say_dropped("logprobs")
                return Sampling(options, self._limits(short, roomy))
        return None

    def one_by_one(self) -> Sampling:
        roomy = self._find_room()
        options: dict[str, Any] = {}

        def add(name: str, variants: Sequence[Options]) -> None:
            taken = self._first_taken({**options, **roomy}, variants)
            options.update(taken)
            if not taken:
                self._say_dropped(name)

        greedy: list[Options] = [{"temperature": 0}, {"temperature": 0, "top_p": 1}]  # for Mistral
        if self._effort:
            add("reasoning_effort", [self._effort])
        else:  # OpenAI's newer models take a temperature only while they do not reason
            greedy.append({"temperature": 0, "reasoning_effort": "none"})
        add("temperature", greedy)
        if options.get("reasoning_effort") == "none":
            self._reasons = False
            self._try({**options, **roomy})  # a server may take the word, and reason all the same
        elif self._reasons and not self._effort:  # the questions are many, and easy
            add("reasoning_effort", [{"reasoning_effort": "low"}])
        add("logprobs", _LOGPROBS)
        if self._reasons and urlsplit(self._endpoint.url or "").hostname == _IGNORES_TEMPERATURE:
            log.warning("the judge's server ignores temperature, and samples as it likes")
            options.pop("temperature", None)
        short = {} if self._reasons else self._find_short(options, roomy or _LIMIT_NAMES)
        return Sampling(options, self._limits(short, roomy), self._reasons)

    def _find_short(self, options: Options, names: Iterable[str]) -> Options:
        for name in names:
            answer = self._try({**options, name: TOKENS_TO_ANSWER})
            if answer and answer.words:
                return {name: TOKENS_TO_ANSWER}
            self._reasons |= bool(answer and answer.is_cut_off)  # and shows nothing of it
        return {}

    def _find_room(self) -> Options:
        exhausted = False
        for name in _LIMIT_NAMES:
            if answer := self._try({name: self._room}):
                if answer.words or not answer.is_cut_off:
                    return {name: self._room}
                if self._endpoint.max_completion_tokens:
                    raise PlatformError(OUT_OF_TOKENS)
                exhausted = True
        answer = self._complete(_TRIAL, {})  # if this is refused too, no option was to blame
        self._reasons |= answer.has_reasoned
        if answer.is_cut_off and not answer.words:
            raise PlatformError(OUT_OF_TOKENS)
        if not exhausted:
            self._say_dropped(f"a limit of {self._room} tokens")
        return {}

    def _limits(self, short: Options, roomy: Options) -> list[Options]:
        """A long question may leave no room for our own limit. The operator's always holds."""
        limits = [each for each in (short, roomy) if each]
        return limits if roomy and self._endpoint.max_completion_tokens else [*limits, {}]

    def _first_taken(self, options: Options, variants: Sequence[Options]) -> Options:
        return next((each for each in variants if self._try({**options, **each})), {})

    def _try(self, options: Options) -> ChatCompletion | None:
        try:
            answer = self._complete(_TRIAL, options)
        except Refused as refusal:
            # OpenAI refuses log-probabilities with 403, and OpenRouter any option with 404.
            if refusal.status not in (400, 403, 404, 422):
                raise
            self._refusal = refusal
            return None
        self._reasons |= answer.has_reasoned
        return answer

    def _say_dropped(self, name: str) -> None:
        status = self._refusal and self._refusal.status
        effect = ", at the server's own temperature" if name == "temperature" else ""
        log.warning(
            "the judge's server refuses %s (HTTP %s), so it judges without%s", name, status, effect
        )
