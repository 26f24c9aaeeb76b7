"""What an HTTP request may hold. It is checked before any route parses or validates anything."""

import re
from collections.abc import Awaitable, Callable
from itertools import islice

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from audition.errors import InputError
from audition.inputs.json_size import TooLarge, require_small_json

Refuse = Callable[[Request, HTTPException], Awaitable[Response]]

MAX_HEAD_BYTES = 64_000  # the address and the headers
MAX_FIELDS = 1000  # of a form or a query string
MAX_ESCAPES = 16_000  # in one field: the longest template, in characters of four bytes

_SEPARATORS = (b"&", b";")
_ASCII = bytes(range(128))
_STRAY_PERCENT = re.compile(rb"%(?![0-9A-Fa-f]{2})")


class RequestLimits:
    """Middleware, so that every route has the limits. It stops reading at `max_bytes`."""

    def __init__(
        self, app: ASGIApp, *, max_bytes: int, max_values: int, takes_forms: bool, refuse: Refuse
    ) -> None:
        self._app, self._refuse = app, refuse
        self._max_bytes, self._max_values, self._takes_forms = max_bytes, max_values, takes_forms

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            _check_head(scope)
            headers = Headers(scope=scope)
            body = await self._read(headers, receive)
            if body is None:
                return None
            self._check_body(headers, body)
        except InputError as error:
            refusal = HTTPException(413 if isinstance(error, TooLarge) else 400, f"{error}.")
            answer = await self._refuse(Request(scope), refusal)
            return await answer(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    async def _read(self, headers: Headers, receive: Receive) -> bytes | None:
        """None if the caller has gone. The declared length is believed only when it is too long."""
        declared = int(headers.get("content-length") or 0)
        body = bytearray()
        while max(declared, len(body)) <= self._max_bytes:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            if not message.get("more_body") and len(body) <= self._max_bytes:
                return bytes(body)
        raise TooLarge(f"The request is over {self._max_bytes:,} bytes. Shorten it")

    def _check_body(self, headers: Headers, body: bytes) -> None:
        # Whatever its declared type, since a route may read it as JSON all the same.
        require_small_json(body, self._max_values, "The request")
        declared = headers.get("content-type", "").lower() if self._takes_forms else ""
        if "multipart/" in declared:
            raise InputError("No route takes a multipart body. Send JSON, or a URL-encoded form")
        if "x-www-form-urlencoded" in declared:
            _check_fields(body, "The form")


def _check_head(scope: Scope) -> None:
    size = len(scope["path"]) + len(scope["query_string"])
    if size + sum(len(name) + len(value) + 4 for name, value in scope["headers"]) > MAX_HEAD_BYTES:
        raise TooLarge(f"The request's address and headers are over {MAX_HEAD_BYTES:,} bytes")
    _check_fields(scope["query_string"], "The query string")


def _check_fields(encoded: bytes, name: str) -> None:
    if sum(map(encoded.count, _SEPARATORS)) >= MAX_FIELDS:
        raise TooLarge(f"{name} has over {MAX_FIELDS:,} fields")
    # Python decodes around each of these slowly, and no browser sends one.
    stray = sum(1 for _ in islice(_STRAY_PERCENT.finditer(encoded), MAX_FIELDS + 1))
    if stray + len(encoded.translate(None, _ASCII)) > MAX_FIELDS:
        raise InputError(f"{name} is not URL-encoded")
    if any(field.count(b"%") > MAX_ESCAPES for field in encoded.split(b"&")):
        raise TooLarge(f"{name} has a field with over {MAX_ESCAPES:,} escaped bytes")
