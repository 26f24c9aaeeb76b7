"""Reviewing the replies that the safety classifier flagged."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response

from audition.errors import InputError
from audition.gateway.caller import Caller
from audition.gateway.console.admin.actions import ROWS, Acting, Typed, admin_page, back_to
from audition.gateway.console.sessions import Admin
from audition.gateway.routes import flags as api
from audition.gateway.routes.paging import Offset

router = APIRouter(prefix="/flags")


@dataclass(frozen=True)
class _Wanted:
    submission_id: str = ""
    ruled_too: bool = False
    offset: Offset = 0


Wanted = Annotated[_Wanted, Depends()]


@router.get("")
def list_flags(request: Request, caller: Admin, wanted: Wanted, about: str = "") -> Response:
    return _page(request, caller, wanted, about=about)


@router.post("")
def rule(
    request: Request,
    caller: Acting,
    wanted: Wanted,
    reply_id: Typed,
    unsafe: Annotated[bool, Form()],
) -> Response:
    try:
        ruling = api.rule(caller, reply_id, unsafe)
    except InputError as error:
        return _page(request, caller, wanted, error)
    done = "upheld" if unsafe else "overruled"
    if ruling.proof_withdrawn or ruling.proven_improper:
        done = "improper" if ruling.proven_improper else "cleared"
    return back_to(request, "flags", done=done, about=ruling.submission_id)


def _page(
    request: Request,
    caller: Caller,
    wanted: _Wanted,
    error: InputError | None = None,
    about: str = "",
) -> Response:
    model = wanted.submission_id.strip() or None
    try:
        page = api.list_flags(caller, model, not wanted.ruled_too, ROWS, wanted.offset)
    except InputError as unknown:
        page, error = None, error or unknown
    return admin_page(request, "flags", error, page=page, about=about, **vars(wanted))
