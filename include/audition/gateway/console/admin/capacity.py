"""The capacity, and who waits for it."""

from fastapi import APIRouter, Request, Response

from audition.gateway.console.admin.actions import ROWS, admin_page
from audition.gateway.console.following import poll_seconds
from audition.gateway.console.sessions import Admin
from audition.gateway.routes import capacity as api
from audition.gateway.routes.paging import Offset

router = APIRouter()

_POLL_SECONDS = 3


@router.get("/capacity")
def capacity(request: Request, caller: Admin, offset: Offset = 0) -> Response:
    room = api.capacity(caller, ROWS, offset)
    seconds = poll_seconds(caller, _POLL_SECONDS)
    return admin_page(request, "capacity", room=room, offset=offset, poll_seconds=seconds)
