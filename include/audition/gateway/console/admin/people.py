"""Inviting people, and looking after their keys."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from pydantic import AwareDatetime

from audition.errors import ErrorCode, InputError
from audition.gateway.caller import Caller
from audition.gateway.console.admin.actions import ROWS, Acting, Typed, admin_page, back_to
from audition.gateway.console.pages import ROOT, redirect
from audition.gateway.console.sessions import Admin
from audition.gateway.refusals import Refusal
from audition.gateway.routes import keys as api
from audition.gateway.routes.paging import Offset, Search
from audition.inputs.spelling import folded
from audition.registry import audit, keys, people
from audition.registry.tables import now
from audition.schemas.audit import AuditFilter
from audition.schemas.key_list import parse_people, powerful_role_warnings
from audition.schemas.keys import EXPIRY_HELP, LINK_EXPIRY, IssuedKey
from audition.schemas.mail_merge import LOOPBACK_WARNING, OtherCells, mail_merge_csv
from audition.schemas.role import Role
from audition.system.addresses import is_loopback

router = APIRouter(prefix="/people")

Ticked = Annotated[bool, Form()]
Opened = Annotated[AwareDatetime, Form()]  # when the form was served

_HELP: dict[str, Any] = {"expiry_help": EXPIRY_HELP, "link_expiry": LINK_EXPIRY}


@router.get("")
def list_people(
    request: Request, caller: Admin, search: Search = "", offset: Offset = 0
) -> Response:
    page = api.list_keys(api.key_admin(caller), search, ROWS, offset)
    return admin_page(request, "people", page=page, search=search, offset=offset, now=now())


@router.get("/invite")
def invite_form(request: Request, _: Admin) -> Response:
    return admin_page(request, "invite", now=now(), **_HELP)


@router.post("/invite")
def invite(
    request: Request,
    caller: Acting,
    opened: Opened,
    names: Typed = "",
    role: Annotated[Role, Form()] = Role.DEVELOPER,
    expires: Typed = "",
    name_column: Typed = "",
    links: Ticked = False,
    link_expires: Typed = LINK_EXPIRY,
    skip_existing: Ticked = False,
) -> Response:
    warnings: list[str] = []
    try:
        listed = parse_people(
            names.encode(),
            "The list",
            role,
            expires.strip() or None,
            name_column.strip() or None,
            warnings.append,
        )
        wanted = [each.request for each in listed]
        _refuse_repeat(caller, "key.create", [each.name for each in wanted], opened)
        issued = api.key_admin(caller).create_keys(
            wanted,
            links=links,
            link_expires=link_expires,
            skip_existing=skip_existing,
            reason=caller.reason,
        )
    except InputError as error:
        return admin_page(request, "invite", error, now=now(), **_HELP)
    if skipped := len(listed) - len(issued):
        warnings.append(f"Left out {skipped:,} who have or had a key.")
    warnings += powerful_role_warnings(issued, role)
    other_cells = {each.request.name: each.other_cells for each in listed}
    return _hand_over(request, issued, warnings, other_cells)


@router.get("/key")
def key_page(request: Request, caller: Admin, name: str) -> Response:
    return _key_page(request, caller, name)


@router.post("/link")
def create_link(
    request: Request, caller: Acting, name: str, opened: Opened, link_expires: Typed = LINK_EXPIRY
) -> Response:
    try:
        _refuse_repeat(caller, "key.link", [name], opened)
        actions = api.key_admin(caller)
        issued = actions.create_links([name], expires=link_expires, reason=caller.reason)
    except InputError as error:
        return _key_page(request, caller, name, error)
    return _hand_over(request, issued, [], {})


@router.post("/expiry")
def set_expiry(request: Request, caller: Acting, name: str, expires: Typed = "") -> Response:
    try:
        api.key_admin(caller).set_key_expiry([name], expires, reason=caller.reason)
    except InputError as error:
        return _key_page(request, caller, name, error)
    return back_to(request, "people/key", done="expiry")


@router.post("/revoke")
def revoke(request: Request, caller: Acting, name: str) -> Response:
    try:
        api.key_admin(caller).revoke_keys([name], reason=caller.reason)
    except InputError as error:
        return _key_page(request, caller, name, error)
    return redirect(f"{ROOT}/admin/people?done=revoked")


def _key_page(
    request: Request, caller: Caller, name: str, error: InputError | None = None
) -> Response:
    with caller.gateway.registry.read() as session:
        key = keys.named(session, people.resolve(session, name))
    if key is None:
        message = f"There is no key named {name!r:.80}. It may have been revoked."
        raise Refusal(404, message, code=ErrorCode.NO_SUCH_KEY)
    expired = keys.has_expired(key)
    return admin_page(request, "key", error, key=key, expired=expired, now=now(), **_HELP)


def _refuse_repeat(caller: Caller, action: str, names: Sequence[str], opened: datetime) -> None:
    """A reload posts the form again, and a new link would end the one that was just sent out."""
    with caller.gateway.registry.read() as session:
        since = audit.read(session, AuditFilter(caller.name, action, since=opened))
    if {folded(each.subject) for each in since} & set(map(folded, names)):
        raise Refusal(
            409,
            "This form was sent already, so nothing more was made. A key or a link is shown only "
            "once. If it is lost, make a new sign-in link, or revoke the key and invite again.",
        )


def _hand_over(
    request: Request, issued: Sequence[IssuedKey], warnings: list[str], other_cells: OtherCells
) -> Response:
    """In the answer itself. A redirect would need the secrets stored, or in its address."""
    if any(each.link and is_loopback(each.link) for each in issued):
        warnings = [*warnings, LOOPBACK_WARNING]
    table = mail_merge_csv(issued, other_cells)
    return admin_page(request, "issued", issued=issued, warnings=warnings, table=table)
