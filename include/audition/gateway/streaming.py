"""Server-sent events from work that runs in a thread."""

import asyncio
import logging
import threading
from collections.abc import Callable

from fastapi.concurrency import run_in_threadpool
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from audition.errors import AuditionError
from audition.gateway.refusals import refusal_for
from audition.system.disconnects import while_connected
from audition.system.exit_message import without_message

log = logging.getLogger(__name__)

Emit = Callable[[str], None]

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # or nginx would hold the events back
]


class CallerLeft(Exception):
    pass


class ServerSentEvents(Response):
    """`produce` emits each event's data. Once the caller has left, emitting raises, even of "".

    Nothing is sent before the first event, so an error until then has its own HTTP status.
    A later one is the last event.
    """

    def __init__(self, produce: Callable[[Emit], None]) -> None:
        super().__init__()
        self._produce = produce
        self._left = threading.Event()
        # Unbounded, so that a caller that reads slowly holds no thread.
        self._events: asyncio.Queue[str | Exception | None] = asyncio.Queue()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        producing = asyncio.create_task(run_in_threadpool(self._run, asyncio.get_running_loop()))
        try:
            await while_connected(receive, self._send(send))
        finally:
            self._left.set()
            await producing

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        def emit(data: str) -> None:
            if self._left.is_set():
                raise CallerLeft
            if data:
                loop.call_soon_threadsafe(self._events.put_nowait, data)

        failure = None
        try:
            self._produce(emit)
        except CallerLeft:
            pass
        except Exception as error:
            failure = error
        loop.call_soon_threadsafe(self._events.put_nowait, failure)

    async def _send(self, send: Send) -> None:
        event = await self._events.get()
        if isinstance(event, Exception):
            raise event
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        while isinstance(event, str):
            body = f"data: {event}\n\n".encode()
            await send({"type": "http.response.body", "body": body, "more_body": True})
            event = await self._events.get()
        if event and not isinstance(event, AuditionError):
            log.error("a stream failed: %s", without_message(event))
        last = b"data: %b\n\n" % bytes(refusal_for(event).response().body) if event else b""
        await send({"type": "http.response.body", "body": last})
