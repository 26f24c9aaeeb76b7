"""What applies to a request before any route sees it."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send


class OpenAiCors(CORSMiddleware):
    """Some chat front ends call OpenAI's routes from the page. Those take a key and no cookie."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(app, ["*"], allow_methods=["GET", "POST"], allow_headers=["*"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = super().__call__ if scope.get("path", "").startswith("/v1/") else self.app
        await app(scope, receive, send)
