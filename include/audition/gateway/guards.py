"""What is checked before any work is done."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from audition.gateway.refusals import Refusal

_MINUTE_NS = 60 * 10**9


class RateLimit:
    """A token bucket for each caller, which holds a minute's requests."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._full_at: dict[str, int] = {}  # when each bucket will have filled up again
        self._lock = threading.Lock()

    def take(self, caller: str) -> None:
        with self._lock:
            now = time.monotonic_ns()
            if caller not in self._full_at:
                self._full_at = {name: at for name, at in self._full_at.items() if at > now}
            full_at = max(now, self._full_at.get(caller, now)) + _MINUTE_NS // self._per_minute
            if full_at > now + _MINUTE_NS:
                wait = math.ceil((full_at - now - _MINUTE_NS) / 1e9)
                message = f"That is over {self._per_minute} requests a minute. Wait {wait} s."
                raise Refusal(429, message, {"Retry-After": str(wait)})
            self._full_at[caller] = full_at


class ChatLimit:
    """Keeps one caller from filling the services' queues with chats or battles."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._waiting: Counter[tuple[str, str | None]] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def hold(self, caller: str, submission_id: str | None) -> Iterator[None]:
        """With no submission, it is a battle."""
        chat = Counter([(caller, submission_id)])
        with self._lock:
            if self._waiting[caller, submission_id] >= self._at_once:
                what = "of this model's replies" if submission_id else "battles"
                message = f"You are waiting for {self._at_once} {what} already."
                raise Refusal(429, message, {"Retry-After": "2"})
            self._waiting += chat
        try:
            yield
        finally:
            with self._lock:
                self._waiting -= chat


class OpenToBrowsers(CORSMiddleware):
    """Some chat front ends call OpenAI's routes from the page. Those take a key and no cookie."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(app, ["*"], allow_methods=["GET", "POST"], allow_headers=["*"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = super().__call__ if scope.get("path", "").startswith("/v1/") else self.app
        await app(scope, receive, send)
