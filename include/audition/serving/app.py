"""The predictor's HTTP API: KServe's V1 protocol."""

import asyncio
import base64
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException

from audition.errors import InputError, describe, list_problems
from audition.schemas.chat import ChatRequest, Prediction
from audition.serving.client import ENGINE_HEADER
from audition.serving.config import PredictorConfig
from audition.serving.predictor import Predictor, load_predictor
from audition.system.processes import freezing_gc

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 1_000_000
MAX_INSTANCES = 16


class PredictRequest(BaseModel):
    instances: list[ChatRequest] = Field(min_length=1, max_length=MAX_INSTANCES)


async def _read_instances(request: Request) -> list[ChatRequest]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The request is over {MAX_BODY_BYTES} bytes.")
    try:
        return PredictRequest.model_validate_json(body).instances
    except ValidationError as error:
        problems = list_problems(error, ChatRequest.model_fields)
        raise HTTPException(400, f"The request is not valid:\n{problems}") from None


def _predict(predictor: Predictor, chat: ChatRequest) -> Prediction:
    try:
        return predictor.predict(chat)
    except InputError as error:
        raise HTTPException(400, str(error)) from None
    except Exception as error:
        log.exception("prediction failed")
        raise HTTPException(500, describe(error)) from None


class _Queue:
    """First come, first served. Requests wait without a thread, and too many are turned away."""

    def __init__(self, working: int, waiting: int) -> None:
        self._turns = asyncio.Semaphore(working)
        self._places = working + waiting

    @asynccontextmanager
    async def turn(self, request: Request) -> AsyncIterator[None]:
        if not self._places:
            raise HTTPException(503, "The service's queue is full.", {"Retry-After": "1"})
        self._places -= 1
        try:
            async with self._turns:
                if await request.is_disconnected():  # or a backlog would outlive its callers
                    raise HTTPException(408, "The caller stopped waiting.")
                yield
        finally:
            self._places += 1


def _requiring(login: str) -> Any:
    expected = b"Basic " + base64.b64encode(login.encode())

    async def check(request: Request) -> None:
        if not secrets.compare_digest(request.headers.get("authorization", "").encode(), expected):
            raise HTTPException(401, "This service answers only its stack. Ask the gateway.")

    return Depends(check)


def create_app(name: str, predictor: Predictor, login: str | None = None) -> FastAPI:
    """With a `login`, as user:password, every request needs it."""
    queue = _Queue(predictor.engine.concurrency, predictor.config.serving.queue)
    engine = predictor.engine.name.encode("unicode_escape").decode()  # it may quote a stranger
    guards = [_requiring(login)] if login else []
    app = FastAPI(title="Audition predictor", openapi_url=None, dependencies=guards)

    def require(model: str) -> None:
        if model != name:
            raise HTTPException(404, f"There is no model {model!r:.80} here, only {name!r}.")

    @app.exception_handler(HTTPException)
    async def as_kserve_error(_: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.get("/v1/models")
    async def models() -> dict[str, list[str]]:
        return {"models": [name]}

    @app.get("/v1/models/{model}")
    async def ready(model: str, response: Response) -> dict[str, str | bool]:
        require(model)
        response.headers[ENGINE_HEADER] = engine.strip()
        return {"name": name, "ready": True}

    @app.post("/v1/models/{model}:predict")
    async def predict(model: str, request: Request) -> dict[str, list[Prediction]]:
        require(model)
        chats = await _read_instances(request)
        async with queue.turn(request):
            return {"predictions": [await run_in_threadpool(_predict, predictor, c) for c in chats]}

    return app


def serve(
    config: PredictorConfig,
    host: str,
    port: int,
    on_ready: Callable[[str], None],
    login: str | None = None,
) -> None:
    """Load the predictor and serve it until stopped. `on_ready` is given its address."""
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))  # first, so that a taken port does not cost a load
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {error.strerror}.") from None
        with freezing_gc():
            app = create_app(config.name, load_predictor(config), login)
        listener.listen()
        on_ready(f"http://{host}:{listener.getsockname()[1]}")
        settings = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
        uvicorn.Server(settings).run([listener])
