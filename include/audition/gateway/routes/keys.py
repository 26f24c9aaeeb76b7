"""/api/v1: keys and their sign-in links, for admins."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel, ConfigDict, Field

from audition.gateway.caller import Caller
from audition.gateway.routes.bearer import Admin
from audition.gateway.routes.paging import Limit, Offset, Search
from audition.gateway.routes.reasons import Reason
from audition.registry.key_admin import KeyAdmin
from audition.schemas.audit import REASON_HELP
from audition.schemas.keys import (
    EXPIRY_HELP,
    LINK_EXPIRY,
    MAX_KEYS_AT_ONCE,
    IssuedKey,
    KeyInfo,
    KeyRequest,
)
from audition.schemas.views import Page

router = APIRouter(prefix="/api/v1/keys", tags=["Keys"])


class _Action(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: str | None = Field(None, description=REASON_HELP)


class NewKeys(_Action):
    keys: list[KeyRequest] = Field(max_length=MAX_KEYS_AT_ONCE, fail_fast=True)
    links: bool = Field(False, description="Also make a sign-in link for each.")
    link_expires: str = LINK_EXPIRY
    skip_existing: bool = Field(False, description="Leave out whoever has or had a key.")


class _Named(_Action):
    names: list[str] = Field(max_length=MAX_KEYS_AT_ONCE, fail_fast=True)


class NewLinks(_Named):
    expires: str = LINK_EXPIRY


class Revocation(_Named):
    force: bool = Field(False, description="Even if no admin is left, now or later.")


class NewExpiry(Revocation):
    expires: str = Field(description=EXPIRY_HELP)


def key_admin(caller: Caller) -> KeyAdmin:
    return KeyAdmin(caller.gateway.registry, caller.name, caller.base_url)


def _admin(caller: Admin, response: Response) -> KeyAdmin:
    response.headers["Cache-Control"] = "no-store"
    return key_admin(caller)


Actions = Annotated[KeyAdmin, Depends(_admin)]


@router.get("")
def list_keys(
    actions: Actions, search: Search = "", limit: Limit = 100, offset: Offset = 0
) -> Page[KeyInfo]:
    """List the keys by name, with the revoked and the expired. No key itself is stored."""
    return Page.of(actions.list_keys(offset, limit + 1, search=search), limit, offset)


@router.post("", status_code=201)
def create_keys(actions: Actions, body: NewKeys, reason: Reason) -> list[IssuedKey]:
    """Create keys: all of them or none. The answer is the only copy of the keys and the links."""
    return actions.create_keys(
        body.keys,
        links=body.links,
        link_expires=body.link_expires,
        skip_existing=body.skip_existing,
        reason=reason,
    )


@router.post("/links", status_code=201)
def create_links(actions: Actions, body: NewLinks, reason: Reason) -> list[IssuedKey]:
    """Make a new sign-in link for each name. Their earlier links stop working."""
    return actions.create_links(body.names, expires=body.expires, reason=reason)


@router.post("/expiry")
def set_key_expiry(actions: Actions, body: NewExpiry, reason: Reason) -> list[KeyInfo]:
    """Change when keys expire. One that has expired works again."""
    return actions.set_key_expiry(body.names, body.expires, force=body.force, reason=reason)


@router.post("/revoke")
def revoke_keys(actions: Actions, body: Revocation, reason: Reason) -> list[KeyInfo]:
    """Revoke keys, with their sessions and links."""
    return actions.revoke_keys(body.names, force=body.force, reason=reason)
