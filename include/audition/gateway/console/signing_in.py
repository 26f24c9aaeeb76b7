"""Signing in, with a key or by a link that works once, and signing out."""

import re
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from sqlalchemy.orm import Session

from audition.gateway.caller import gateway_of
from audition.gateway.console import sessions
from audition.gateway.console.pages import ROOT, START, redirect, render
from audition.registry import audit, keys, people
from audition.registry.access_tables import Key
from audition.registry.database import Database
from audition.schemas.role import Role

router = APIRouter()

_LINK_LIFETIME = timedelta(hours=1)
_OWN_PAGE = re.compile(rf"{ROOT}(/[\w:+%@~-][\w:+%@~.-]*)*(\?[!-~]*)?", re.ASCII)


def admin_link(registry: Database, gateway_url: str, name: str) -> str:
    """A link that signs in once as `name`, who gets an admin's key if they have none."""
    with registry.write() as session:
        name = people.resolve(session, name)
        while (key := keys.named(session, name)) is None or keys.has_expired(key):
            keys.create(session, name, Role.ADMIN)
            audit.record(session, audit.cli_actor(), "key.create", name, role=Role.ADMIN)
        secret = keys.issue_login_token(session, key, _LINK_LIFETIME, once=True)
        audit.record(session, audit.cli_actor(), "key.link", name, role=key.role)
    return keys.sign_in_link(gateway_url, secret)


@router.get("/sign-in")
def sign_in_form(
    request: Request, link: str = "", wanted: Annotated[str, Query(alias="next")] = START
) -> Response:
    """A link waits for a click on its page, since previewers and mail scanners open it too."""
    problem = None if link else sessions.expiry_notice(request)
    return render(request, "sign_in.html", link=link, wanted=wanted, problem=problem)


@router.post("/sign-in")
def sign_in(
    request: Request,
    key: Annotated[str, Form()] = "",
    link: Annotated[str, Form()] = "",
    wanted: Annotated[str, Form(alias="next")] = START,
) -> Response:
    onward = redirect(wanted if _OWN_PAGE.fullmatch(wanted) else ROOT)
    registry = gateway_of(request).registry

    def find(session: Session) -> Key | None:
        return (
            keys.find_by_login_token(session, link, once=True) if link else keys.find(session, key)
        )

    with registry.read() as session:  # so that strangers cannot hold up those who write
        found = find(session)
    if found:
        with registry.write() as session:
            if found := find(session):
                keys.end_login_token(session, link)
                sessions.begin(session, request, onward, found)
    if found or (link and sessions.signed_in_key(request)):
        return onward
    problem = sessions.expiry_notice(request, link or key) or (
        "That link has been used, or has expired. Sign in with a key, or ask for a new link."
        if link
        else "That key is unknown, or was revoked."
    )
    return render(request, "sign_in.html", 401, link="", wanted=wanted, problem=problem)


@router.get("/start")
def start(caller: sessions.Voter) -> Response:
    return redirect(f"{ROOT}/report" if caller.role.covers(Role.DEVELOPER) else ROOT)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    response = redirect(f"{ROOT}/sign-in")
    with gateway_of(request).registry.write() as session:
        sessions.end(session, request, response)
    return response
