"""An admin's page for disqualifying an entry or an entrant, and for undoing that."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel

from audition.errors import InputError
from audition.gateway import chats
from audition.gateway.caller import Caller
from audition.gateway.console.pages import ROOT, redirect, render
from audition.gateway.console.sessions import Admin
from audition.gateway.refusals import Refusal, refusal_for
from audition.gateway.routes import disqualifications as api
from audition.gateway.routes.paging import Offset
from audition.registry import competitions

router = APIRouter(prefix="/disqualifications")

_ROWS = 50
_SUGGESTED = 200  # of the leaderboard's first rows


class Fields(BaseModel):
    submission_id: str = ""
    entrant: str = ""
    reason: str = ""


@router.get("")
def list_disqualifications(
    request: Request,
    caller: Admin,
    submission_id: Annotated[str, Query(alias="id")] = "",
    offset: Offset = 0,
) -> Response:
    return _page(request, caller, Fields(submission_id=submission_id), offset=offset)


@router.post("")
def disqualify(request: Request, caller: Admin, fields: Annotated[Fields, Form()]) -> Response:
    return _act(request, caller, fields, api.disqualifying(caller).disqualify, kept=fields)


@router.post("/reinstate")
def reinstate(request: Request, caller: Admin, fields: Annotated[Fields, Form()]) -> Response:
    return _act(request, caller, fields, api.disqualifying(caller).reinstate, kept=Fields())


def _act(
    request: Request, caller: Caller, fields: Fields, action: Callable[..., object], kept: Fields
) -> Response:
    id_, entrant = fields.submission_id.strip() or None, fields.entrant.strip() or None
    try:
        action(id_, entrant=entrant, reason=fields.reason)
    except InputError as error:
        return _page(request, caller, kept, refusal_for(error))
    return redirect(f"{ROOT}/disqualifications")


def _page(
    request: Request,
    caller: Caller,
    values: Fields,
    refusal: Refusal | None = None,
    offset: int = 0,
) -> Response:
    with caller.gateway.registry.read() as session:
        closed = {each.name for each in competitions.listed(session) if each.closed_at}
    return render(
        request,
        "contest/disqualifications.html",
        refusal.status if refusal else 200,
        page=api.list_disqualifications(api.disqualifying(caller), _ROWS, offset),
        offset=offset,
        page_size=_ROWS,
        closed=closed,
        suggested=chats.leaderboard(caller)[:_SUGGESTED],
        values=values,
        problems=refusal.problems if refusal else [],
    )
