"""The form for an endpoint, and the one that replaces its key.

It has no preview, which would send the key to every address that is typed on the way.
"""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from audition.gateway import submitting
from audition.gateway.caller import Caller
from audition.gateway.console import checking
from audition.gateway.console.pages import redirect
from audition.gateway.console.sessions import Developer
from audition.schemas.endpoint import EndpointSpec
from audition.schemas.record import Record
from audition.schemas.spec import GenerationParams, Spec
from audition.system.addresses import is_confidential

router = APIRouter()

_PARAMETERS = (
    "temperature",
    "top_p",
    "presence_penalty",
    "frequency_penalty",
    "stopping_words",
    "max_input_tokens",
    "max_output_tokens",
    "best_of",
)


def _values_of(spec: Spec) -> dict[str, str]:
    given = spec.endpoint.model_dump(exclude_defaults=True) if spec.endpoint else {}
    params = spec.generation_params
    return {
        "model_name": spec.model_name or "",
        "baseline": "",
        **{f"endpoint.{name}": str(given.get(name, "")) for name in EndpointSpec.model_fields},
        **{
            f"generation_params.{name}": json.dumps(getattr(params, name), ensure_ascii=False)
            for name in _PARAMETERS
        },
    }


_BLANK = _values_of(Spec(generation_params=GenerationParams(best_of=1)))


async def _read(request: Request) -> dict[str, str]:
    async with request.form(max_files=0) as posted:
        return {name: str(posted.get(name, "")) for name in (*_BLANK, "key", "idempotency_key")}


@router.get("/submit/endpoint")
def endpoint_form(
    request: Request, caller: Developer, earlier: Annotated[str, Query(alias="from")] = ""
) -> Response:
    if not earlier:
        return _form_page(request, caller, _BLANK)
    with caller.own(earlier) as (_, submission):
        if not submission.spec.endpoint:
            return redirect(checking.resubmit_url(submission.kind, submission.id))
    return _form_page(request, caller, _values_of(submission.spec))


@router.post("/submit/endpoint")
def submit(
    request: Request, caller: Developer, values: Annotated[dict[str, str], Depends(_read)]
) -> Response:
    key, once = values.pop("key"), values.pop("idempotency_key")
    endpoint = {name: values[f"endpoint.{name}"].strip() for name in EndpointSpec.model_fields}
    fields: dict[str, Any] = {
        "endpoint": endpoint | {"key": key},
        **{name: values[name] for name in ("model_name", "baseline")},
        **{name: values[f"generation_params.{name}"] for name in _PARAMETERS},
    }
    outcome = checking.submit(caller, fields, once)
    if isinstance(outcome, Record):
        return checking.page_of(outcome)
    return _form_page(request, caller, values, outcome, bool(key))


@router.post("/submissions/{submission_id}/key")
def replace_key(
    caller: Developer, submission_id: str, key: Annotated[str, Form()] = ""
) -> Response:
    return checking.page_of(submitting.replace_key(caller, submission_id, key))


def _form_page(
    request: Request,
    caller: Caller,
    values: Mapping[str, str],
    refusal: checking.Check | None = None,
    had_key: bool = False,
) -> Response:
    return checking.form_page(
        request,
        caller,
        "submit_endpoint.html",
        refusal,
        kind="endpoint",
        values=values,
        had_key=had_key,
        options=EndpointSpec.model_fields,
        parameters=_PARAMETERS,
        hosts=caller.gateway.settings.endpoints.developer_hosts,
        takes_key=is_confidential(caller.base_url),
    )
