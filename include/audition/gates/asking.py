"""Asking a model a list of requests, a few at once, and saying how long the rest will take."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from audition.gates.scores import Ask
from audition.schemas.chat import ChatRequest

AT_ONCE = 3
REPORT_SECONDS = 10

Progress = Callable[[str], None]


class SideBySide:
    """Replies come in the order of the requests, whichever the model finishes first.

    Several threads call `ask`. Only the caller's thread calls `progress`.
    """

    def __init__(
        self, ask: Ask, requests: Sequence[ChatRequest], noun: str, progress: Progress
    ) -> None:
        self._ask, self._requests, self._noun, self._progress = ask, requests, noun, progress
        self._pool = ThreadPoolExecutor(AT_ONCE)
        self._sent: list[Future[str]] = []
        self._given = 0
        self._started = self._reported = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def replies(self, end: int, *, ahead: int = 0) -> Iterator[str]:
        """Those not yet given, up to `end`. It also sends `ahead` more, for a later call."""
        unsent = self._requests[len(self._sent) : end + ahead]
        self._sent += [self._pool.submit(self._ask, request) for request in unsent]
        for future in self._sent[self._given : end]:
            yield future.result()
            self._given += 1
            # The first replies come together, so the first alone says little about the pace.
            is_due = time.monotonic() - self._reported >= REPORT_SECONDS
            if is_due and AT_ONCE <= self._given < end:
                line = f"{self._given} of {end} {self._noun} answered in this round"
                self.report(f"{line}, with about {self._time_until(end)} left", goes_on=False)

    def report(self, line: str, *, goes_on: bool = True) -> None:
        """Log a line, with the time that all the remaining requests would take."""
        if goes_on and self._given < len(self._requests):
            line += f"; at most about {self._time_until(len(self._requests))} left"
        self._progress(line)
        self._reported = time.monotonic()

    def _time_until(self, end: int) -> str:
        seconds = (time.monotonic() - self._started) / self._given * (end - self._given)
        return f"{math.ceil(seconds)} s" if seconds < 100 else f"{round(seconds / 60)} min"
