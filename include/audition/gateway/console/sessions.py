"""Who is at the browser, by a cookie that holds a login token and never the key."""

from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response
from sqlalchemy.orm import Session

from audition.gateway.caller import Caller, caller_of, gateway_of
from audition.gateway.console.pages import ROOT
from audition.gateway.refusals import Refusal
from audition.registry import keys
from audition.registry.access_tables import Key
from audition.schemas.role import Role

_LIFETIME = timedelta(days=14)


async def require_same_origin(request: Request) -> None:
    """SameSite is not enough: to a browser, every port of a host is the same site."""
    if request.method == "GET":
        return
    # Browsers send this only over https and to loopback. Elsewhere a POST has an Origin.
    if site := request.headers.get("sec-fetch-site"):
        ours = site == "same-origin"
    else:
        addresses = str(request.base_url), gateway_of(request).settings.gateway.url
        origins = [address.rstrip("/") for address in addresses if address]
        ours = request.headers.get("origin") in origins
    if not ours:
        raise Refusal(403, "That request did not come from this console, so nothing was done.")


def signed_in_key(request: Request) -> Key | None:
    with gateway_of(request).registry.read() as session:
        return keys.find_by_login_token(session, _login_token(request))


def expiry_notice(request: Request, secret: str = "") -> str | None:
    """If the key of that secret, or else of this browser's session, has expired."""
    secret = secret or _login_token(request)
    if not secret:
        return None
    with gateway_of(request).registry.read() as session:
        return keys.expiry_notice(session, secret)


def begin(session: Session, request: Request, response: Response, key: Key) -> None:
    if not key.role.covers(Role.VOTER):
        raise Refusal(403, f"A {key.role}'s key only reads the metrics. Sign in with another.")
    keys.end_login_token(session, _login_token(request))
    secret = keys.issue_login_token(session, key, _LIFETIME)
    response.set_cookie(value=secret, max_age=int(_LIFETIME.total_seconds()), **_cookie(request))


def end(session: Session, request: Request, response: Response) -> None:
    keys.end_login_token(session, _login_token(request))
    response.delete_cookie(**_cookie(request))


def _login_token(request: Request) -> str:
    return request.cookies.get(_cookie(request)["key"], "")


def _cookie(request: Request) -> dict[str, Any]:
    public = urlsplit(gateway_of(request).settings.gateway.url or "")
    port = request.url.port
    return {
        # The ports of a host share their cookies, and two homes may run side by side.
        "key": f"audition_{port}" if port else "audition",
        "path": ROOT,
        "httponly": True,
        "samesite": "lax",  # a link from Airflow has to arrive signed in
        "secure": "https" in (request.url.scheme, public.scheme),
    }


def _voter(request: Request) -> Caller:
    key = signed_in_key(request)
    if key is None:
        raise Refusal(
            401, expiry_notice(request) or "You are signed out. Sign in, and then try again."
        )
    request.state.caller = caller = caller_of(request, key)  # an error page has navigation too
    return caller


Voter = Annotated[Caller, Depends(_voter)]


async def _developer(caller: Voter) -> Caller:
    caller.require(Role.DEVELOPER)
    return caller


Developer = Annotated[Caller, Depends(_developer)]


async def _admin(caller: Voter) -> Caller:
    caller.require(Role.ADMIN)
    return caller


Admin = Annotated[Caller, Depends(_admin)]
