"""/api/v1: erasing an end user or a voter."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from audition.gateway.routes.bearer import Voter
from audition.gateway.routes.reasons import AuditedAdmin, Reason
from audition.lifecycle.erasure import erase
from audition.schemas.erasure import Erasure

router = APIRouter(prefix="/api/v1", tags=["Erasure"])


def _whole_name(request: Request, name: str) -> str:
    """An older Starlette drops a last line break, which would leave somebody else's name."""
    return f"{name}\n" if request.scope["path"].endswith("\n") else name


Name = Annotated[str, Depends(_whole_name)]


@router.delete("/users/{name:path}")
def erase_user(
    caller: Voter,
    user: Name,
    reason: Reason,
    backend: Annotated[str | None, Query(description="For an admin: whose user it is.")] = None,
) -> Erasure:
    """For a backend: erase the chats, replies and comments of one of its users. Their votes stay,
    with no name.
    """
    whose, by = caller.backend_named(backend), replace(caller.requester, reason=reason)
    return erase(caller.gateway.settings, caller.gateway.registry, user, whose, by=by)


@router.delete("/voters/{name:path}")
def erase_voter(caller: AuditedAdmin, voter: Name) -> Erasure:
    """Erase anyone likewise, by the name under which they vote: a key's, or an end user's id."""
    return erase(caller.gateway.settings, caller.gateway.registry, voter, by=caller.requester)
