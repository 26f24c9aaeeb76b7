"""Pinning and unpinning the baseline."""

from fastapi import APIRouter, Request, Response

from audition.errors import InputError
from audition.gateway import chats, submitting
from audition.gateway.caller import Caller
from audition.gateway.console.admin.actions import ROWS, Acting, Typed, admin_page, back_to
from audition.gateway.console.sessions import Admin
from audition.gateway.routes import arena as api
from audition.gateway.routes.paging import Offset
from audition.registry import entries
from audition.registry.tables import Submission
from audition.schemas.views import Page

router = APIRouter(prefix="/baseline")


@router.get("")
def baseline(request: Request, caller: Admin, offset: Offset = 0) -> Response:
    return _page(request, caller, offset)


@router.post("/pin")
def pin(request: Request, caller: Acting, submission_id: Typed, offset: Offset = 0) -> Response:
    try:
        api.pin_baseline(caller, submission_id)
    except InputError as error:
        return _page(request, caller, offset, error)
    return back_to(request, "baseline", done="pinned")


@router.post("/unpin")
def unpin(request: Request, caller: Acting, offset: Offset = 0) -> Response:
    try:
        api.unpin_baseline(caller)
    except InputError as error:
        return _page(request, caller, offset, error)
    return back_to(request, "baseline", done="unpinned")


def _page(
    request: Request, caller: Caller, offset: int, error: InputError | None = None
) -> Response:
    rules = api.rules(caller)
    with caller.gateway.registry.read() as session:
        found = entries.pinnable(session, offset, ROWS + 1)
        current = session.get(Submission, rules.baseline) if rules.baseline else None
    return admin_page(
        request,
        "baseline",
        error,
        rules=rules,
        current=current,
        page=Page.of(found, ROWS, offset),
        offset=offset,
        distinctions=submitting.distinctions_among(caller, [each.id for each in found]),
        standings={row.submission_id: row for row in chats.leaderboard(caller)},
    )
