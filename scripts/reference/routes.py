"""Every route of the HTTP API, from its docstring and the role that it requires."""

import re
from collections.abc import Iterator
from types import UnionType
from typing import get_args, get_origin

from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel

from audition.gateway.app import API
from audition.gateway.routes.bearer import RequiresRole
from audition.schemas.role import Role
from scripts.reference.markdown import table

_INTRODUCTION = """\
# Routes

Send a key as `Authorization: Bearer KEY`. The tables give the least role that each route needs.
An admin may call them all, and a developer or a backend may do what a voter may. A developer
can act only on their own submissions. A refusal has an [error code](errors.md).

`GET /api/v1/openapi.json` describes every parameter and field. A long list comes in pages of
`{"items": [...], "next_offset": N}`, and takes `limit` (at most 1,000) and `offset`.
`next_offset` is null on the last page. An action that the audit log records takes an optional
`reason`.

Two routes need no key. `GET /health` answers 503 and names the parts that are down, and
`GET /health/live` answers as long as the process does."""
_EXPLAINED_ABOVE = "limit", "offset", "reason"


def blocks() -> Iterator[str]:
    yield _INTRODUCTION
    for module in API:
        subject = (module.__doc__ or "").splitlines()[0].removeprefix("/api/v1: ").rstrip(".")
        yield f"## {subject[0].upper()}{subject[1:]}"
        yield table(("Route", "Role", "Takes", "What it does"), map(_row, module.router.routes))


def _row(route: APIRoute) -> tuple[str, ...]:
    path = re.sub(r"\{(\w+).*?\}", lambda name: name[1].rpartition("_")[2].upper(), route.path)
    roles = sorted(set(_roles(route.dependant)), key=list(Role).index)
    inputs = dict.fromkeys(_inputs(route.dependant))
    takes = ", ".join(f"`{name}`" for name in inputs if name not in _EXPLAINED_ABOVE)
    return f"`{min(route.methods or ())} {path}`", "".join(roles[-1:]), takes, route.description


def _inputs(dependant: Dependant) -> Iterator[str]:
    """The names in its query, and at the top of its body."""
    for field in [*dependant.query_params, *dependant.body_params]:
        kind = field.field_info.annotation
        kind = get_args(kind)[0] if get_origin(kind) is UnionType else kind  # it is optional
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from kind.model_fields
        elif get_origin(kind) is not dict:
            yield field.alias
    for inner in dependant.dependencies:
        yield from _inputs(inner)


def _roles(dependant: Dependant) -> Iterator[Role]:
    if isinstance(dependant.call, RequiresRole):
        yield dependant.call.role
    for inner in dependant.dependencies:
        yield from _roles(inner)
