"""/api/v1: the audit log, for admins."""

from typing import Annotated

from fastapi import APIRouter, Query

from audition.gateway.routes.bearer import Admin
from audition.gateway.routes.paging import Limit, Offset
from audition.registry import audit
from audition.schemas.audit import ACTION_HELP, ACTOR_HELP, AuditFilter, AuditRecord
from audition.schemas.views import Page

router = APIRouter(prefix="/api/v1", tags=["Audit log"])


@router.get("/audit")
def audit_log(
    caller: Admin,
    actor: Annotated[str | None, Query(description=ACTOR_HELP)] = None,
    action: Annotated[str | None, Query(description=ACTION_HELP)] = None,
    subject: str | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[AuditRecord]:
    """List what admins have done, the newest first. A time that names no zone is in UTC."""
    wanted = AuditFilter.typed(actor, action, subject, since, until)
    with caller.gateway.registry.read() as session:
        return Page.of(audit.read(session, wanted, limit + 1, offset), limit, offset)
