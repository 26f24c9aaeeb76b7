"""Long answers: pages of a list, and files that are streamed."""

import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from typing import IO, Annotated

from fastapi import Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session

from audition.gateway.caller import Caller
from audition.schemas.person import SEARCH_HELP

Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Search = Annotated[str, Query(max_length=200, description=SEARCH_HELP)]

PIECE_BYTES = 2**20


def download(
    caller: Caller, name: str, media_type: str, lines_of: Callable[[Session], Iterator[str]]
) -> StreamingResponse:
    def write_to(file: IO[bytes]) -> None:
        with caller.gateway.registry.read() as session:
            file.writelines(line.encode() for line in lines_of(session))
        file.seek(0)

    async def pieces() -> AsyncIterator[bytes]:
        # Through a file, so that a slow reader holds no connection to the registry.
        with tempfile.TemporaryFile() as file:
            async with caller.gateway.exports:
                await run_in_threadpool(write_to, file)
            while piece := await run_in_threadpool(file.read, PIECE_BYTES):
                yield piece

    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(pieces(), headers=headers, media_type=media_type)
