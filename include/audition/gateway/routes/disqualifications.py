"""/api/v1: disqualifying a submission or an entrant, for admins."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field

from audition.gateway.routes.bearer import Admin
from audition.gateway.routes.paging import Limit, Offset
from audition.gateway.routes.reasons import Reason
from audition.lifecycle.disqualifying import Disqualifying
from audition.schemas.disqualification import Disqualification
from audition.schemas.views import Page

router = APIRouter(prefix="/api/v1/disqualifications", tags=["Competitions"])


class NewDisqualification(BaseModel):
    model_config = ConfigDict(extra="forbid")

    submission_id: str | None = None
    entrant: str | None = Field(None, description="In place of a submission: all of theirs.")
    reason: str | None = Field(None, description="Needed, here or in the query. They are shown it.")


def disqualifying(caller: Admin) -> Disqualifying:
    return Disqualifying(caller.gateway.registry, caller.requester)


Actions = Annotated[Disqualifying, Depends(disqualifying)]


@router.post("")
def disqualify(actions: Actions, body: NewDisqualification, reason: Reason) -> Disqualification:
    """Stop a submission or an entrant, and take the rank away. Asked again, it gives the first
    disqualification.
    """
    return actions.disqualify(body.submission_id, entrant=body.entrant, reason=reason or "")


@router.delete("")
def reinstate(
    actions: Actions, reason: Reason, submission_id: str | None = None, entrant: str | None = None
) -> Disqualification:
    """Undo a disqualification. What it stopped stays stopped until it is redeployed."""
    return actions.reinstate(submission_id, entrant=entrant, reason=reason)


@router.get("")
def list_disqualifications(
    actions: Actions, limit: Limit = 100, offset: Offset = 0
) -> Page[Disqualification]:
    """List the disqualifications in force, of every competition, the newest first."""
    return Page.of(actions.disqualifications(limit + 1, offset), limit, offset)
