"""The form for a blend."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from audition.gateway import submitting
from audition.gateway.caller import Caller
from audition.gateway.console import checking
from audition.gateway.console.pages import redirect, render
from audition.gateway.console.sessions import Developer
from audition.lifecycle import members
from audition.schemas.record import Record

router = APIRouter(prefix="/submit/blend")

_MOST_LISTED = 100
_TEXTS = ("model_name", "blend", "baseline", "idempotency_key")


@dataclass(frozen=True)
class _Form:
    values: dict[str, str] = field(default_factory=lambda: dict.fromkeys(_TEXTS, ""))
    ticked: dict[str, str] = field(default_factory=dict)  # each one's weight, as typed

    def fields(self) -> dict[str, Any]:
        """The ticked members are written as if they had been typed, and read with the others."""
        chosen = (f"{id_}={weight.strip() or 1}" for id_, weight in self.ticked.items())
        blend = ", ".join([*chosen, self.values["blend"]])
        named = {name: self.values[name] for name in ("model_name", "baseline")}
        return {"blend": blend if blend.strip() else [], **named}


async def _read(request: Request) -> _Form:
    async with request.form(max_files=0) as posted:
        ticked = {
            str(id_): str(posted.get(f"weight.{id_}", "")) for id_ in posted.getlist("member")
        }
        return _Form({name: str(posted.get(name, "")) for name in _TEXTS}, ticked)


Posted = Annotated[_Form, Depends(_read)]


@router.get("")
def blend_form(
    request: Request, caller: Developer, earlier: Annotated[str, Query(alias="from")] = ""
) -> Response:
    form = _Form()
    if earlier:
        with caller.own(earlier) as (_, submission):
            if not submission.spec.blend:
                return redirect(checking.resubmit_url(submission.kind, submission.id))
            form.values["model_name"] = submission.spec.model_name or ""
            form.ticked.update({id_: f"{w:.12g}" for id_, w in submission.spec.blend.items()})
    return _form_page(request, caller, form)


@router.post("")
def submit(request: Request, caller: Developer, form: Posted) -> Response:
    outcome = checking.submit(caller, form.fields(), form.values["idempotency_key"])
    if isinstance(outcome, Record):
        return checking.page_of(outcome)
    return _form_page(request, caller, form, outcome)


@router.post("/preflight")
def preview_preflight(request: Request, caller: Developer, form: Posted) -> Response:
    begun = len(form.ticked) > 1 or form.values["blend"].strip()
    check = checking.check(caller, form.fields()) if begun else checking.Check()
    return render(request, "parts/preflight.html", check=check, kind="blend")


def _form_page(
    request: Request, caller: Caller, form: _Form, refusal: checking.Check | None = None
) -> Response:
    gateway = caller.gateway
    with gateway.registry.read() as session:
        found = members.candidates(
            session, gateway.settings, caller.name, _MOST_LISTED, is_admin=caller.is_admin
        )
    listed = {each.id: each for each in found}
    return checking.form_page(
        request,
        caller,
        "submit_blend.html",
        refusal,
        kind="blend",
        values=form.values,
        ticked=form.ticked,
        # A ticked one that can no longer be a member stays, so that the check says why.
        listed={**dict.fromkeys(form.ticked), **listed},
        distinctions=submitting.distinctions_among(caller, listed),
    )
