"""The voters, their rigging flags, and excluding them."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Request, Response

from audition.errors import InputError
from audition.gateway.caller import Caller
from audition.gateway.console.admin.actions import ROWS, Acting, Typed, admin_page, back_to
from audition.gateway.console.pages import ROOT, redirect
from audition.gateway.console.sessions import Admin
from audition.gateway.routes import arena as api
from audition.gateway.routes.paging import Offset, Search
from audition.registry import keys, voters

router = APIRouter(prefix="/voters")


@dataclass(frozen=True)
class _Wanted:
    flagged: bool = False
    search: Search = ""
    offset: Offset = 0


Wanted = Annotated[_Wanted, Depends()]


@router.get("")
def list_voters(request: Request, caller: Admin, wanted: Wanted) -> Response:
    return _page(request, caller, wanted)


@router.post("")
def set_excluded(
    request: Request,
    caller: Acting,
    wanted: Wanted,
    excluded: Annotated[bool, Form()],
    name: Typed = "",
) -> Response:
    try:
        api.exclude_voter(caller, name, excluded)
    except InputError as error:
        return _page(request, caller, wanted, error)
    return back_to(request, "voters", done="excluded" if excluded else "included")


@router.post("/find")
def find_user(request: Request, caller: Acting, user: Typed = "", backend: Typed = "") -> Response:
    """Posted, so that the user's name stays out of addresses and of the browser's history."""
    try:
        found = api.find_user(caller, user, backend)
    except InputError as error:
        return _page(request, caller, _Wanted(), error)
    return redirect(f"{ROOT}/admin/voters?{urlencode({'search': found.name})}")


def _page(
    request: Request, caller: Caller, wanted: _Wanted, error: InputError | None = None
) -> Response:
    page = api.list_voters(caller, limit=ROWS, **vars(wanted))
    with caller.gateway.registry.read() as session:
        backends = {name: voters.is_excluded(session, name) for name in keys.backend_names(session)}
    return admin_page(request, "voters", error, page=page, backends=backends, **vars(wanted))
