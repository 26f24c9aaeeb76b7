"""What applies to a request before any route sees it."""

from collections.abc import Awaitable, Callable

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from audition.gateway.refusals import Refusal

Refuse = Callable[[Request, Exception], Awaitable[Response]]


class OpenAiCors(CORSMiddleware):
    """Some chat front ends call OpenAI's routes from the page. Those take a key and no cookie."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(app, ["*"], allow_methods=["GET", "POST"], allow_headers=["*"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = super().__call__ if scope.get("path", "").startswith("/v1/") else self.app
        await app(scope, receive, send)


class BodyLimit:
    """Reads each body before a route does, and stops at the limit whatever length was declared."""

    def __init__(self, app: ASGIApp, limit: int, refuse: Refuse) -> None:
        self._app, self._limit, self._refuse = app, limit, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        declared = int(Headers(scope=scope).get("content-length") or 0)
        body, more = bytearray(), True
        while more and max(declared, len(body)) <= self._limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
        if max(declared, len(body)) > self._limit:
            refusal = Refusal(413, f"The request is over {self._limit:,} bytes. Shorten it.")
            answer = await self._refuse(Request(scope), refusal)
            return await answer(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)
