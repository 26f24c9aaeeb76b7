"""Generation by a vLLM server, over /v1/completions."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import httpx

from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import ErrorCode, InputError, PlatformError, describe
from audition.prompts.thoughts import Start
from audition.schemas.spec import GenerationParams
from audition.serving.engine import OnText, Sample
from audition.serving.reply import Reply

_MAX_STOP_STRINGS = 4
_MAX_STOP_IDS = 128
_MAX_TEMPERATURE = 2
_REQUEST_SECONDS = 900
_SAME_NAME = (
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "presence_penalty",
    "frequency_penalty",
    "repetition_penalty",
)


def require_supported_params(params: GenerationParams) -> None:
    if params.temperature > _MAX_TEMPERATURE:
        raise InputError(
            f"vLLM takes a temperature of at most {_MAX_TEMPERATURE}. Lower it.",
            subject="generation_params.temperature",
        )


class VllmEngine:
    name = "vLLM"
    concurrency = 32

    def __init__(self, client: httpx.Client, name: str, tokenizer: ChatTokenizer) -> None:
        self._client = client
        self._name = name
        self._tokenizer = tokenizer

    def generate(
        self,
        prompt: Sequence[int],
        params: GenerationParams,
        seed: int | None,
        on_text: OnText | None = None,
        start: Start = Start.REPLY,
    ) -> list[Sample]:
        n = params.best_of
        words = [word for word in params.stopping_words if word not in self._tokenizer.special]
        body = {
            "model": self._name,
            "prompt": list(prompt),  # ids, so that it neither adds a BOS nor truncates
            "n": n,
            # All of them, always: what is left out comes from the repo's generation_config.json.
            **{name: getattr(params, name) for name in _SAME_NAME},
            "max_tokens": params.max_output_tokens,
            "min_tokens": params.min_output_tokens,
            # Stops that vLLM is not sent are applied here, to the tokens that come back.
            "stop_token_ids": sorted(self._tokenizer.stop_ids(params.stopping_words))[
                :_MAX_STOP_IDS
            ],
            "return_token_ids": True,
        }
        if seed is not None:
            body["seed"] = seed * n % 2**62  # sample i takes seed + i, so space them apart
        if on_text:
            return [self._follow(body, Reply(self._tokenizer, params, on_text, start))]
        # vLLM would stop at a word inside a thought too. Where it did, it is asked again.
        stop = words[:_MAX_STOP_STRINGS] if start is Start.REPLY else []
        replies = self._complete(body | {"stop": stop}, params, start)
        if stop and any(reply.has_thought and not reply.finished for reply in replies):
            replies = self._complete(body, params, start)
        for reply in replies:
            reply.finish()
        return [reply.sample for reply in replies]

    def _complete(
        self, body: dict[str, Any], params: GenerationParams, start: Start
    ) -> list[Reply]:
        with self._request(body) as response:
            choices = json.loads(response.read())["choices"]
        if len(choices) != params.best_of:
            raise PlatformError(f"vLLM returned {len(choices)} samples, not {params.best_of}.")
        in_order = sorted(choices, key=lambda choice: choice["index"])
        return [self._replay(choice, params, start) for choice in in_order]

    def _follow(self, body: dict[str, Any], reply: Reply) -> Sample:
        with closing(self._stream(body)) as choices:  # vLLM drops a request whose caller hangs up
            for choice in choices:
                ids = choice.get("token_ids")
                if ids is None and choice.get("text"):  # other servers send a token's text
                    reply.append_text(choice["text"])
                _extend(reply, ids or ())
                if reply.finished or choice.get("finish_reason"):
                    reply.finish()
                    return reply.sample
        raise _died("vLLM's stream ended before the reply did.")

    def _stream(self, body: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
        with self._request(body | {"stream": True}) as response:
            pending = b""
            for data in response.iter_bytes():  # iter_lines would also split at U+2028
                *lines, pending = (pending + data).split(b"\n")
                for line in lines:
                    if line.startswith(b"data: {"):
                        event = json.loads(line.removeprefix(b"data: "))
                        if "error" in event:
                            raise _died(f"vLLM failed midway: {event['error']!s:.400}")
                        yield from event["choices"]

    @contextmanager
    def _request(self, body: dict[str, Any]) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(
                "POST", "/v1/completions", json=body, timeout=_REQUEST_SECONDS
            ) as response:
                if not response.is_success:
                    response.read()
                    said = f"vLLM answered HTTP {response.status_code}: {response.text:.400}"
                    raise _died(said) if response.is_server_error else PlatformError(said)
                yield response
        except (httpx.HTTPError, KeyError, TypeError, ValueError) as error:
            raise _died(f"vLLM gave no answer ({describe(error)}).") from None

    def _replay(self, choice: dict[str, Any], params: GenerationParams, start: Start) -> Reply:
        ids = choice.get("token_ids")
        if ids is None:  # other servers of this API return only text
            ids = self._tokenizer.backend.encode(choice["text"], add_special_tokens=False).ids
        reply = Reply(self._tokenizer, params, start=start)
        _extend(reply, ids)
        return reply


def _extend(reply: Reply, ids: Sequence[int]) -> None:
    for token in ids:
        if not reply.finished:
            reply.append(token)


def _died(message: str) -> PlatformError:
    """As when the whole service has gone, which is not the model's error."""
    return PlatformError(message, code=ErrorCode.SERVICE_UNREACHABLE)
