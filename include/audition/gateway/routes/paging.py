"""Long answers: pages of a list, and files that are streamed."""

import tempfile
from collections.abc import Callable, Iterator
from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session

from audition.gateway.caller import Caller

Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]

_PIECE_BYTES = 2**20


def download(
    caller: Caller, name: str, media_type: str, lines_of: Callable[[Session], Iterator[str]]
) -> StreamingResponse:
    def pieces() -> Iterator[bytes]:
        # Through a file, so that a slow reader holds no connection to the registry.
        with tempfile.TemporaryFile() as file:
            with caller.gateway.registry.read() as session:
                file.writelines(line.encode() for line in lines_of(session))
            file.seek(0)
            while piece := file.read(_PIECE_BYTES):
                yield piece

    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(pieces(), headers=headers, media_type=media_type)
