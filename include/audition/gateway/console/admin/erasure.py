"""Erasing a voter or an end user. Their name is posted, so that it is in no address."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from audition.errors import ErrorCode, InputError
from audition.gateway.caller import Caller
from audition.gateway.console.admin.actions import Acting, Typed, admin_page
from audition.gateway.console.sessions import Admin
from audition.gateway.routes import erasure as api
from audition.registry import keys
from audition.schemas.erasure import Erasure

router = APIRouter(prefix="/erase")


@router.get("")
def erase_form(request: Request, caller: Admin) -> Response:
    return _page(request, caller)


@router.post("")
def erase(
    request: Request,
    caller: Acting,
    name: Typed = "",
    backend: Typed = "",
    confirmed: Annotated[bool, Form()] = False,
) -> Response:
    """It asks on a page of its own, since Enter in a field would pass by a dialog."""
    if not confirmed:
        return admin_page(
            request, "confirm_erasure", name=name, backend=backend, reason=caller.reason
        )
    try:
        if backend:
            erased = api.erase_user(caller, name, caller.reason, backend)
        else:
            erased = api.erase_voter(caller, name.strip())
    except InputError as error:
        return _page(request, caller, error)
    if erased.found or not erased.complete:
        return _page(request, caller, erased=erased)
    message = "Nothing is stored under that name, or it is erased already."
    return _page(request, caller, InputError(message, code=ErrorCode.NO_SUCH_USER))


def _page(
    request: Request, caller: Caller, error: InputError | None = None, erased: Erasure | None = None
) -> Response:
    with caller.gateway.registry.read() as session:
        backends = keys.backend_names(session)
    return admin_page(request, "erase", error, backends=backends, erased=erased)
