"""Who is calling, by the key in a header. A cookie counts for nothing on these routes."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from audition.errors import ErrorCode
from audition.gateway.caller import Caller, caller_of, gateway_of
from audition.gateway.refusals import Refusal
from audition.registry import keys
from audition.schemas.role import Role

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


def authenticate(
    request: Request, secret: str | None, role: Role = Role.VOTER, *, takes_user: bool = False
) -> Caller:
    if not secret:
        raise Refusal(401, "Send a key, as `Authorization: Bearer KEY`.", _CHALLENGE)
    with gateway_of(request).registry.read() as session:
        key = keys.find(session, secret)
        if key is None and (notice := keys.expiry_notice(session, secret)):
            raise Refusal(401, notice, _CHALLENGE, code=ErrorCode.KEY_EXPIRED)
    if key is None:
        raise Refusal(401, "That key is unknown, or was revoked.", _CHALLENGE)
    caller = caller_of(request, key, takes_user=takes_user)
    caller.require(role)
    return caller


@dataclass(frozen=True)
class RequiresRole:
    """A route's dependency. The reference reads each route's role from it."""

    role: Role
    takes_user: bool = False

    def __call__(self, request: Request, bearer: Bearer) -> Caller:
        secret = bearer.credentials if bearer else None
        return authenticate(request, secret, self.role, takes_user=self.takes_user)


Voter = Annotated[Caller, Depends(RequiresRole(Role.VOTER))]
# For a route that takes `user`. It must call `for_user`, which applies a backend's rate limits.
VoterOrUser = Annotated[Caller, Depends(RequiresRole(Role.VOTER, takes_user=True))]
Developer = Annotated[Caller, Depends(RequiresRole(Role.DEVELOPER))]
Admin = Annotated[Caller, Depends(RequiresRole(Role.ADMIN))]
Monitor = Annotated[Caller, Depends(RequiresRole(Role.MONITOR))]
