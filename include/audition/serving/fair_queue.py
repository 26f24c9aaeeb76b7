"""A service's queue, in which callers take turns."""

import asyncio
from collections import deque

from audition.errors import ErrorCode, PlatformError


class FairQueue:
    """Round-robin over callers, so a caller's many requests delay only its own.

    Requests wait without a thread. It is for one event loop.
    """

    def __init__(self, working: int, waiting: int) -> None:
        self._free = working
        self._places = waiting
        self._waiting: dict[str, deque[asyncio.Future[bool]]] = {}  # the next caller is first

    async def enter(self, caller: str) -> None:
        """Wait for a turn, which lasts until `leave`."""
        if self._free:
            self._free -= 1
            return
        granted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(caller, deque()).append(granted)
        if sum(map(len, self._waiting.values())) > self._places:
            # The caller with the most places loses its newest. In a tie, that is the newcomer.
            most = max(self._waiting, key=lambda name: (len(self._waiting[name]), name == caller))
            self._remove(most, refused := self._waiting[most][-1])
            refused.set_result(False)
        try:
            if not await asyncio.shield(granted):
                raise PlatformError("The service's queue is full. Try again.", code=ErrorCode.BUSY)
        except asyncio.CancelledError:
            if not granted.done():
                self._remove(caller, granted)
            elif granted.result():
                self.leave()
            raise

    def leave(self) -> None:
        if not self._waiting:
            self._free += 1
            return
        caller = next(iter(self._waiting))
        requests = self._waiting.pop(caller)
        requests.popleft().set_result(True)
        if requests:
            self._waiting[caller] = requests

    def _remove(self, caller: str, request: asyncio.Future[bool]) -> None:
        self._waiting[caller].remove(request)
        if not self._waiting[caller]:
            del self._waiting[caller]
