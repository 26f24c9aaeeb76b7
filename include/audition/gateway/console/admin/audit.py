"""Reading the audit log."""

from fastapi import APIRouter, Request, Response

from audition.errors import InputError
from audition.gateway.console.admin.actions import ROWS, admin_page
from audition.gateway.console.sessions import Admin
from audition.gateway.routes import audit as api
from audition.gateway.routes.paging import Offset

router = APIRouter()


@router.get("/audit")
def audit_log(
    request: Request,
    caller: Admin,
    actor: str = "",
    action: str = "",
    subject: str = "",
    since: str = "",
    until: str = "",
    offset: Offset = 0,
) -> Response:
    wanted = {"actor": actor, "action": action, "subject": subject, "since": since, "until": until}
    try:
        page, problem = api.audit_log(caller, **wanted, limit=ROWS, offset=offset), None
    except InputError as error:
        page, problem = None, error
    return admin_page(request, "audit", problem, page=page, wanted=wanted, offset=offset)
