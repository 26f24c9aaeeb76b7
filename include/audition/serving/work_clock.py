"""A request's own time at work, which leaves out what other requests cost it inside an engine."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")


class Abandoned(Exception):
    """Raised in a request's thread, when nobody waits for its reply any more."""


class WorkClock:
    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._lock = threading.Lock()
        self._counted, self._since, self._share = 0.0, now(), 1.0
        self.abandoned = False

    @property
    def seconds(self) -> float:
        with self._lock:
            return self._counted + (self._now() - self._since) * self._share

    def discount(self, seconds: float) -> None:
        with self._lock:
            self._counted -= seconds

    def raise_if_abandoned(self) -> None:
        if self.abandoned:
            raise Abandoned

    def run(self, work: Callable[[], Result]) -> Result:
        """In the request's thread, so that the engine and the reward model find this clock."""
        token = _current.set(self)
        try:
            return work()
        finally:
            _current.reset(token)

    @contextmanager
    def sharing(self, share: float) -> Iterator[None]:
        """Count only this share of the time."""
        before = self._set_share(share)
        try:
            yield
        finally:
            self._set_share(before)

    def _set_share(self, share: float) -> float:
        with self._lock:
            now, before = self._now(), self._share
            self._counted += (now - self._since) * before
            self._since, self._share = now, share
            return before


_current: ContextVar[WorkClock | None] = ContextVar("work_clock", default=None)


def current_clock() -> WorkClock:
    return _current.get() or WorkClock()


@contextmanager
def holding(lock: "threading.Lock") -> Iterator[None]:
    """Take a lock that other requests may hold. The wait is not this one's work."""
    with current_clock().sharing(0):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
