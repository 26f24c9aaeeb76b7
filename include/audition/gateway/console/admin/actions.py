"""What the admins' forms share: a reason, showing a refusal in place, and returning to a list.

A form is posted with its page's query string, so that a filter and an offset outlast the action.
"""

from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Form, Request, Response

from audition.errors import InputError, describe
from audition.gateway.caller import Caller
from audition.gateway.console.pages import ROOT, redirect, render
from audition.gateway.console.sessions import Admin
from audition.gateway.refusals import refusal_for
from audition.schemas.audit import MAX_REASON_LENGTH

ROWS = 50
_OF_THE_LAST_ACTION = "done", "about"

Typed = Annotated[str, Form()]


async def _acting(request: Request, caller: Admin, reason: Typed = "") -> Caller:
    request.state.typed = dict(await request.form())
    return replace(caller, reason=reason or None)


Acting = Annotated[Caller, Depends(_acting)]


def admin_page(
    request: Request, template: str, error: InputError | None = None, **context: Any
) -> Response:
    """With an `error`, its forms hold what was typed."""
    refusal, query = refusal_for(error) if error else None, _query(request)
    filters = urlencode({name: value for name, value in query.items() if name != "offset"})
    return render(
        request,
        f"admin/{template}.html",
        refusal.status if refusal else 200,
        problem=refusal and describe(refusal),
        typed=getattr(request.state, "typed", {}) if refusal else {},
        done=request.query_params.get("done"),
        query=urlencode(query),
        filters=filters and f"{filters}&",
        page_size=ROWS,
        max_reason=MAX_REASON_LENGTH,
        **context,
    )


def back_to(request: Request, page: str, **outcome: str) -> Response:
    """`done` names one of the page's own notices, so that no link can put words into it."""
    return redirect(f"{ROOT}/admin/{page}?{urlencode(_query(request) | outcome)}")


def _query(request: Request) -> dict[str, str]:
    given = request.query_params.items()
    return {name: value for name, value in given if value and name not in _OF_THE_LAST_ACTION}
