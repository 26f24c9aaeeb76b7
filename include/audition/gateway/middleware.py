"""What applies to a request before any route sees it."""

from collections.abc import Awaitable, Callable

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

Refuse = Callable[[Request, Exception], Awaitable[Response]]


class OpenAiCors(CORSMiddleware):
    """Some chat front ends call OpenAI's routes from the page. Those take a key and no cookie."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(app, ["*"], allow_methods=["GET", "POST"], allow_headers=["*"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = super().__call__ if scope.get("path", "").startswith("/v1/") else self.app
        await app(scope, receive, send)
