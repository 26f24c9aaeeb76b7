"""/api/v1: competitions."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from fastapi.responses import StreamingResponse

from audition.gateway.routes.bearer import Admin, Voter
from audition.gateway.routes.paging import PIECE_BYTES, Limit, Offset
from audition.gateway.routes.reasons import Reason
from audition.schemas.competition import CompetitionInfo, Duplicate
from audition.schemas.result import ResultSummary
from audition.schemas.views import Page

router = APIRouter(prefix="/api/v1", tags=["Competitions"])

Fields = Annotated[
    dict[str, Any],
    Body(
        description="The fields of a rules file.",
        examples=[{"name": "Spring", "max_parameters": "7B", "licences": ["apache-2.0", "mit"]}],
    ),
]


@router.post("/competitions", status_code=201)
def open_competition(caller: Admin, fields: Fields, reason: Reason) -> CompetitionInfo:
    """Open a competition from the fields of a rules file. Nothing changes them afterwards, and one
    competition is open at a time.
    """
    fields.pop("reason", None)
    return caller.gateway.competitions.open(caller.name, fields, reason)


@router.get("/competitions")
def list_competitions(
    caller: Voter, limit: Limit = 100, offset: Offset = 0
) -> Page[CompetitionInfo]:
    """List every competition with its rules, the newest first."""
    return Page.of(caller.gateway.competitions.listed(limit + 1, offset), limit, offset)


@router.get("/competitions/{name}/duplicates")
def list_duplicates(
    caller: Admin, name: str, limit: Limit = 100, offset: Offset = 0
) -> Page[Duplicate]:
    """List the entries with the same weights and settings as an earlier one, the oldest first."""
    return Page.of(caller.gateway.competitions.duplicates(name)[offset:], limit, offset)


@router.post("/competitions/{name}/close")
def close_competition(caller: Admin, name: str, reason: Reason = None) -> ResultSummary:
    """Stop its votes now, and store its result for good. Asking again changes nothing."""
    return caller.gateway.competitions.close(caller.name, name, reason)


@router.get("/competitions/{name}/result")
def competition_result(caller: Voter, name: str) -> Response:
    """A closed competition's result, byte for byte as it was stored, for `audition recount`."""
    file = caller.gateway.competitions.result(name)
    pieces = iter(partial(file.read, PIECE_BYTES), b"")
    return StreamingResponse(pieces, media_type="application/json")
