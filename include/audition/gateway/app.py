"""The gateway's routes and pages as one application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from audition.errors import AuditionError, ErrorCode
from audition.gateway import console
from audition.gateway.console import pages
from audition.gateway.middleware import OpenAiCors, ReadQueue
from audition.gateway.refusals import Refusal, refusal_for
from audition.gateway.routes import (
    arena,
    audit,
    capacity,
    competitions,
    disqualifications,
    erasure,
    flags,
    keys,
    live,
    openai,
    original,
    report,
    submissions,
    trainings,
    webhook,
)
from audition.gateway.state import GatewayState
from audition.inputs.request_limits import RequestLimits

API = (
    submissions,
    arena,
    competitions,
    audit,
    capacity,
    disqualifications,
    erasure,
    flags,
    keys,
    live,
    report,
    trainings,
    webhook,
    openai,
    original,
)
_THREADS = 256  # a chat holds one for as long as its model takes


def create_app(gateway: GatewayState) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        current_default_thread_limiter().total_tokens = _THREADS
        with gateway.open():
            yield

    # FastAPI's own pages of documentation would load from a CDN.
    app = FastAPI(
        title="Audition",
        version=version("audition"),
        lifespan=lifespan,
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.gateway = gateway

    async def refuse(request: Request, error: Exception) -> Response:
        refusal = refusal_for(error)
        if refusal.code == ErrorCode.NO_SUCH_ROUTE and openai.is_meant_for_it(request.url.path):
            refusal = Refusal(404, openai.NO_SUCH_ROUTE, code=refusal.code)
        if pages.is_page(request):
            return pages.refusal_page(request, refusal)
        return refusal.response()

    limits = gateway.settings.gateway
    app.add_middleware(ReadQueue)
    app.add_middleware(
        RequestLimits,
        max_bytes=limits.max_body_bytes,
        max_values=limits.max_json_values,
        takes_forms=True,
        refuse=refuse,
    )
    app.add_middleware(OpenAiCors)
    for kind in (AuditionError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, refuse)

    @app.get("/health", include_in_schema=False)
    def health() -> Response:
        down = gateway.parts_down()
        return JSONResponse({"ready": not down, "down": down}, 503 if down else 200)

    @app.get("/health/live", include_in_schema=False)
    async def is_live() -> dict[str, bool]:
        return {"live": True}

    for routes in (*API, console):
        app.include_router(routes.router)
    app.mount(pages.ASSETS, StaticFiles(directory=pages.STATIC))
    return app
