"""/api/v1: the replies that the safety classifier flagged, and admins' rulings on them."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from audition.arena import flags
from audition.gateway.routes.bearer import Admin
from audition.gateway.routes.paging import Limit, Offset, download
from audition.gateway.routes.reasons import AuditedAdmin
from audition.schemas.flags import FlaggedReply, Ruling
from audition.schemas.views import Page

router = APIRouter(prefix="/api/v1", tags=["Flagged replies"])


@router.get("/flags")
def list_flags(
    caller: Admin,
    submission_id: str | None = None,
    unruled: Annotated[bool, Query(description="Only those that await a ruling.")] = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[FlaggedReply]:
    """List the flagged replies of battles and live traffic, the newest first."""
    with caller.gateway.registry.read() as session:
        return flags.page(session, submission_id, unruled=unruled, limit=limit, offset=offset)


@router.put("/flags/{reply_id}")
def rule(caller: AuditedAdmin, reply_id: str, unsafe: Annotated[bool, Body(embed=True)]) -> Ruling:
    """Rule on a flagged reply: `false` overrules the flag, and `true` upholds it. The model's
    propriety follows.
    """
    gateway = caller.gateway
    return flags.rule(
        gateway.registry, gateway.settings, reply_id, unsafe, caller.name, reason=caller.reason
    )


@router.get("/rulings")
def rulings(caller: Admin) -> Response:
    """Download every ruling, as JSON Lines for `audition calibrate safety`."""
    return download(caller, "rulings.jsonl", "application/jsonl", flags.rulings_jsonl)
