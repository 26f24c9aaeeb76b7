"""The form for a model or an adapter, and its two previews."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import ValidationError

from audition.errors import field_problems
from audition.gateway import disclosure
from audition.gateway.caller import Caller
from audition.gateway.console import checking, form
from audition.gateway.console.pages import redirect, render
from audition.gateway.console.sessions import Developer
from audition.lifecycle.default_reward import default_reward
from audition.personas.packaged import packaged_personas
from audition.prompts import rendering
from audition.schemas.formatter import AUTO, PRESETS, Formatter
from audition.schemas.kind import Kind
from audition.schemas.record import Record
from audition.schemas.spec import GenerationParams, Scheme
from audition.system.addresses import is_confidential

router = APIRouter(prefix="/submit")


@dataclass(frozen=True)
class _Posted:
    values: dict[str, str]  # all that a page may show again
    hub_token: str = field(repr=False)
    idempotency_key: str


async def _read(request: Request) -> _Posted:
    async with request.form(max_files=0) as posted:
        return _Posted(
            {name: str(posted.get(name, "")) for name in form.blank()},
            str(posted.get("hub_token", "")),
            str(posted.get("idempotency_key", "")),
        )


Posted = Annotated[_Posted, Depends(_read)]


class _Uncounted:
    """Stands in for the model's tokenizer, so that a prompt is shown without asking the Hub."""

    def count(self, text: str) -> int:
        return 0

    def starts(self, text: str) -> list[int]:
        return []

    def escape_special_tokens(self, text: str) -> str:
        return text


Earlier = Annotated[str, Query(alias="from")]


@router.get("")
def model_form(request: Request, caller: Developer, earlier: Earlier = "") -> Response:
    return _filled_form(request, caller, Kind.MODEL, earlier)


@router.get("/adapter")
def adapter_form(request: Request, caller: Developer, earlier: Earlier = "") -> Response:
    """The same fields in other words: preflight tells an adapter by its files."""
    return _filled_form(request, caller, Kind.ADAPTER, earlier)


def _filled_form(request: Request, caller: Caller, kind: Kind, earlier: str) -> Response:
    if not earlier:
        return _form_page(request, caller, form.blank() | {"kind": kind})
    with caller.own(earlier) as (_, submission):
        if not submission.is_hosted:
            return redirect(checking.resubmit_url(submission.kind, submission.id))
    return _form_page(request, caller, form.values_of(submission.spec) | {"kind": submission.kind})


@router.post("")
def submit(request: Request, caller: Developer, posted: Posted) -> Response:
    fields = form.fields_of(posted.values)
    outcome = checking.submit(caller, fields, posted.idempotency_key, posted.hub_token)
    if isinstance(outcome, Record):
        return checking.page_of(outcome)
    return _form_page(request, caller, posted.values, outcome, bool(posted.hub_token))


@router.post("/prompt")
def preview_prompt(request: Request, _: Developer, posted: Posted) -> Response:
    return render(request, "parts/prompt.html", **_sample_prompt(posted.values))


@router.post("/preflight")
def preview_preflight(request: Request, caller: Developer, posted: Posted) -> Response:
    check = checking.check(caller, form.fields_of(posted.values), posted.hub_token)
    if not posted.values["model_repo"].strip():  # which is no mistake while the rest is filled in
        others = [each for each in check.problems if each.field != "model_repo"]
        check = replace(check, problems=others) if others else checking.Check()
    return render(request, "parts/preflight.html", check=check, kind=Kind.MODEL)


def _sample_prompt(values: Mapping[str, str]) -> dict[str, Any]:
    if values["formatter"] == AUTO:  # it needs the repo, so preflight's preview shows it
        return {"prompt": None, "flaws": []}
    try:
        formatter = Formatter.model_validate(form.fields_of(values)["formatter"] or {})
    except ValidationError as error:
        return {"prompt": None, "flaws": field_problems(error.errors())}
    persona = packaged_personas()[0]
    chat = persona.request(persona.probes[0])
    return {"prompt": rendering.render(chat, formatter, _Uncounted(), limit=0), "flaws": []}


def _form_page(
    request: Request,
    caller: Caller,
    values: Mapping[str, str],
    refusal: checking.Check | None = None,
    had_token: bool = False,
) -> Response:
    return checking.form_page(
        request,
        caller,
        "submit.html",
        refusal,
        kind=Kind.ADAPTER if values["kind"] == Kind.ADAPTER else Kind.MODEL,
        values=values,
        had_token=had_token,
        presets={name: form.formatter_values(preset) for name, preset in PRESETS.items()},
        parameters=GenerationParams.model_fields,
        schemes=get_args(Scheme),
        default_reward=disclosure.source(default_reward(caller.gateway.settings), caller.role),
        takes_token=is_confidential(caller.base_url),
        **_sample_prompt(values),
    )
