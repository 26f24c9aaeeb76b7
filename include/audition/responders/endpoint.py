"""A submission that someone else's server answers for."""

import hashlib
import os
import queue
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field, SecretStr

from audition.errors import ErrorCode, PlatformError
from audition.prompts.thoughts import ThoughtFilter, without_thoughts
from audition.responders.endpoint_client import Completed, EndpointClient
from audition.responders.endpoint_errors import EndpointFailure, Trouble
from audition.responders.endpoint_request import (
    messages_of,
    options_of,
    sample_options,
    tokens_in,
    transcript,
)
from audition.responders.endpoint_text import ReplyText
from audition.responders.meter import Meter
from audition.responders.openai_completion import Choice, Message
from audition.schemas.chat import Candidate, ChatRequest, Prediction
from audition.schemas.endpoint import EndpointFacts, EndpointSpec
from audition.schemas.spec import GenerationParams
from audition.serving.choice import choose
from audition.serving.engine import OnText
from audition.serving.protocol import HEARTBEAT_SECONDS, Answer
from audition.settings.pipeline import Deadlines

REFUSAL = "(The provider's filter withheld this reply.)"
TRIES = 4
FIRST_PAUSE_SECONDS = 0.5  # it doubles with each try
_AT_ONCE = 4  # requests for one reply
_FILTERED = Choice(message=Message(), finish_reason="content_filter")


class EndpointData(BaseModel):
    kind: Literal["endpoint"] = "endpoint"
    submission_id: str
    endpoint: EndpointSpec
    facts: EndpointFacts = EndpointFacts()
    generation_params: GenerationParams = GenerationParams(best_of=1)
    developer: str | None = None  # who can read what it is sent, unless an admin entered it
    allowance: float | None = None  # what is left of today's limit
    has_key: bool = False
    key: SecretStr | None = Field(None, exclude=True)  # a job's message is stored

    @property
    def key_variable(self) -> str:
        """Where a job finds the key. A blend may have several."""
        return (
            f"ENDPOINT_KEY_{hashlib.sha256(self.submission_id.encode()).hexdigest()[:16]}".upper()
        )

    def read_key(self) -> str:
        if self.key or not self.has_key:
            return self.key.get_secret_value() if self.key else ""
        if key := os.environ.get(self.key_variable):
            return key
        raise PlatformError(
            "The endpoint's key was encrypted with another secret_key. Give every part of Audition "
            "the same one, or run `audition replace-key`.",
            code=ErrorCode.WRONG_KEY,
        )


class EndpointResponder:
    def __init__(self, data: EndpointData, deadlines: Deadlines, meter: Meter) -> None:
        self.data, self.deadlines, self.meter = data, deadlines, meter
        self.not_before = 0.0  # on the monotonic clock, as the server last asked

    def answer(self, chat: ChatRequest, on_text: OnText | None = None) -> Answer:
        """The requests are another thread's, so that this one can beat and can give up."""
        id_, allowance = self.data.submission_id, self.data.allowance
        if allowance is not None and self.meter.spent.get(id_, 0) >= allowance:
            raise PlatformError(
                "The endpoint has reached its daily limit. It answers again after midnight UTC.",
                code=ErrorCode.DAILY_LIMIT,
            )
        try:
            key = self.data.read_key()
        except PlatformError:
            self.meter.outages[id_] = 0
            raise
        reply = _Reply(self, key, chat, stream=on_text is not None)
        pool = ThreadPoolExecutor(1)
        try:
            made = pool.submit(reply.make)
            made.add_done_callback(lambda _: reply.pieces.put(None))
            while (piece := reply.next_piece()) is not None:
                if on_text:
                    on_text(piece)
            answer = made.result()
        except EndpointFailure as failure:
            if not failure.is_about_one_chat:
                self.meter.outages[id_] = failure.retry_seconds
            raise failure.as_error() from None
        finally:
            reply.unwanted.set()
            pool.shutdown(wait=False)
        self.meter.outages[id_] = None
        return answer


@dataclass(frozen=True)
class _Sample:
    candidate: Candidate
    refused: bool


class _Reply:
    """The requests for one reply. They share its deadline, which pauses do not count against."""

    def __init__(
        self, responder: EndpointResponder, key: str, chat: ChatRequest, *, stream: bool
    ) -> None:
        self._responder, self._chat = responder, chat
        self._data = data = responder.data
        params, deadlines = data.generation_params, responder.deadlines
        self.unwanted = threading.Event()
        self.pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._key = key
        charge = partial(responder.meter.charge, data.submission_id)
        self._client = EndpointClient(data.endpoint, self._key, charge, self.unwanted)
        self._distinct = params.best_of if params.temperature > 0 else 1  # greedy ones are alike
        self._streams = stream and self._distinct == 1 and not data.endpoint.reasoning_tokens
        write = partial(
            messages_of, chat, params.max_input_tokens, alternating=data.facts.alternating
        )
        self._messages, self._plainer = write(), write(late_system=False)
        longest = params.max_output_tokens + data.endpoint.reasoning_tokens
        self._seconds = deadlines.request_seconds + deadlines.extra_seconds(longest)
        self._start, self._paused = time.monotonic(), 0.0
        self._text, self._shown = self._new_text(), ""
        self._thoughts = ThoughtFilter()

    def next_piece(self) -> str | None:
        try:
            return self.pieces.get(timeout=HEARTBEAT_SECONDS)
        except queue.Empty:
            return ""

    def make(self) -> Answer:
        done = [] if "n" in self._data.facts.omitted else [self._ask(0, self._distinct)]
        # A server may take `n`, and give fewer. A chat that the filter refuses is sent no more.
        if not (done and done[0].choices[0] is _FILTERED):
            missing = range(sum(len(each.choices) for each in done), self._distinct)
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                done += pool.map(partial(self._ask, count=1), missing)
        samples = [sample for each in done for sample in self._samples(each)]
        allowed = [each.candidate for each in samples if not each.refused]
        chosen = choose(allowed, self._chat) if allowed else samples[0].candidate
        self._show(chosen.text)
        prompt_tokens = sum(each.prompt_tokens for each in done)
        prediction = Prediction(
            model_input=transcript(self._messages),
            model_output=chosen.text,
            reward_input=None,
            candidates=[each.candidate for each in samples],
            prompt_tokens=prompt_tokens,
            refused=not allowed,
        )
        return Answer(
            prediction=prediction,
            queue_seconds=self._paused,
            work_seconds=time.monotonic() - self._start - self._paused,
            cost=self._data.endpoint.cost(prompt_tokens, sum(each.output_tokens for each in done)),
        )

    def _ask(self, first: int, count: int) -> Completed:
        data = self._data
        body = {
            **options_of(data.endpoint, data.generation_params, data.facts.omitted),
            **sample_options(data.facts, self._chat.seed, first, count, stream=self._streams),
        }
        try:
            return self._send_patiently(body)
        except EndpointFailure as failure:
            if failure.trouble is not Trouble.FILTERED:
                raise
        return Completed([_FILTERED], None, 0, 0, 0, counted=True)

    def _send_patiently(self, body: dict[str, Any]) -> Completed:
        responder, paused, back_off = self._responder, 0.0, 0.0
        failure = EndpointFailure(Trouble.THROTTLED, "has asked for a pause")
        for number in range(TRIES):
            asked = responder.not_before - time.monotonic()
            if (pause := max(asked, back_off)) > 0:
                if paused + pause > responder.deadlines.queue_seconds:
                    failure.retry_seconds = pause
                    break
                paused += pause
                self._paused = max(self._paused, paused)
                self.unwanted.wait(pause)
            left = self._start + self._paused + self._seconds - time.monotonic()
            if left <= 0 or self.unwanted.is_set():
                raise EndpointFailure(Trouble.LATE, "did not answer in time")
            try:
                return self._send(body, left)
            except EndpointFailure as error:
                if self._shown or not error.may_pass:
                    raise
                failure, self._thoughts = error, ThoughtFilter()
            responder.not_before = max(
                responder.not_before, time.monotonic() + failure.retry_seconds
            )
            back_off = FIRST_PAUSE_SECONDS * 2**number * random.uniform(0.75, 1)
        raise failure

    def _send(self, body: dict[str, Any], seconds: float) -> Completed:
        """Many chat templates refuse a late system message. Some servers report that as a 500."""
        messages, end = self._messages, time.monotonic() + seconds
        self._text = self._new_text()
        try:
            return self._client.complete(
                {"messages": messages, **body}, seconds, self._grow if self._streams else None
            )
        except EndpointFailure as failure:
            may_be_the_cause = failure.trouble in (Trouble.REFUSED, Trouble.DOWN)
            left = end - time.monotonic()
            if messages == self._plainer or self._shown or not may_be_the_cause or left <= 0:
                raise
        self._messages = self._plainer
        return self._send(body, left)

    def _samples(self, done: Completed) -> list[_Sample]:
        """The server counts the tokens of all choices together, so each gets its share."""
        said = [without_thoughts(choice.message.text) for choice in done.choices]
        if self._shown:  # it cannot be taken back, even if the filter then stepped in
            said = [said[0] or self._shown]
        spoken, samples = max(done.output_tokens - done.reasoning_tokens, 0), []
        for choice, raw in zip(done.choices, said, strict=True):
            (text := self._new_text()).add(raw or choice.message.refusal or "")
            refused = bool(choice.message.refusal) or choice.finish_reason == "content_filter"
            tokens = round(spoken * len(text.whole) / max(len("".join(said).strip()), 1))
            if choice.message.shows_reasoning or not raw:
                tokens = tokens_in(text.whole)
            shown = text.whole or (REFUSAL if refused else "")
            samples.append(_Sample(Candidate(text=shown, reward=None, tokens=tokens), refused))
        return samples

    def _new_text(self) -> ReplyText:
        return ReplyText(self._data.endpoint, self._data.generation_params, self._key, self._chat)

    def _grow(self, piece: str) -> None:
        known = self._thoughts.text
        self._thoughts.add(piece)
        if not self._thoughts.text.startswith(known):  # a closing tag showed it to be a thought
            self._text, self._shown, known = self._new_text(), "", ""
        self._text.add(self._thoughts.text[len(known) :])
        self._show(self._text.certain)

    def _show(self, text: str) -> None:
        if piece := text[len(self._shown) :]:
            self._shown = text
            self.pieces.put(piece)
