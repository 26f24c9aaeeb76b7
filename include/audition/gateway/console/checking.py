"""What the submit forms share: their check, and at which field each problem is shown."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response

from audition.errors import AuditionError, ErrorCode, Problem
from audition.gateway import submitting
from audition.gateway.caller import Caller
from audition.gateway.console.pages import ROOT, redirect, render
from audition.gateway.refusals import refusal_for
from audition.registry import logs
from audition.schemas.kind import Kind
from audition.schemas.record import Preflight, Record

FORMS = {
    Kind.MODEL: f"{ROOT}/submit",
    Kind.ADAPTER: f"{ROOT}/submit/adapter",
    Kind.ENDPOINT: f"{ROOT}/submit/endpoint",
    Kind.BLEND: f"{ROOT}/submit/blend",
}
_FIELD_OF_CODE: dict[str, str] = {
    ErrorCode.WRONG_KEY: "key",
    ErrorCode.WRONG_MODEL: "endpoint.model",
    ErrorCode.WRONG_URL: "endpoint.url",
    ErrorCode.SERVICE_UNREACHABLE: "endpoint.url",
}


@dataclass(frozen=True)
class Check:
    """With nothing set, none has been made yet."""

    found: Preflight | None = None
    problems: Sequence[Problem] = ()
    status: int = 200

    @property
    def has_failed(self) -> bool:
        """One that could not be made, as in an outage of the Hub, has not."""
        return 400 <= self.status < 500


def refused(error: AuditionError) -> Check:
    refusal = refusal_for(error)
    subject = error.subject if refusal.status < 500 else None
    field = _FIELD_OF_CODE.get(error.code) or subject or ""
    problems = [Problem(each.field or field, each.text) for each in refusal.problems]
    return Check(None, problems, refusal.status)


def check(caller: Caller, fields: Mapping[str, Any], hub_token: str = "") -> Check:
    try:
        return Check(submitting.check(caller, fields, hub_token))
    except AuditionError as error:
        failed = refused(error)
        if error.subject == "reward_repo" and not fields.get("reward_repo"):
            # The preflight stage, too, takes this for the platform's fault.
            why = f"The operator's default reward model is unusable. {failed.problems[0].text}"
            return Check(None, [Problem("", why)], 503)
        return failed


def submit(
    caller: Caller, fields: Mapping[str, Any], once: str, hub_token: str = ""
) -> Record | Check:
    """The record, or why there is none. `once` is the form's idempotency key."""
    once = logs.clean(once[:200])
    # Submitting an endpoint checks it, and each check is billed.
    needs_check = "endpoint" not in fields and not submitting.is_a_repeat(caller, once)
    if needs_check and (checked := check(caller, fields, hub_token)).has_failed:
        return checked
    try:
        return submitting.submit(caller, fields, hub_token, once)
    except AuditionError as error:
        return refused(error)


def page_of(record: Record) -> Response:
    return redirect(f"{ROOT}/submissions/{record.submission_id}")


def resubmit_url(kind: Kind, submission_id: str) -> str:
    return f"{FORMS[kind]}?from={submission_id}"


def form_page(
    request: Request, caller: Caller, template: str, refusal: Check | None, **context: Any
) -> Response:
    refusal = refusal or Check()
    return render(
        request,
        template,
        refusal.status,
        problems=refusal.problems,
        check=Check(),
        forms=FORMS,
        hold=submitting.hold_on_new(caller),
        idempotency_key=secrets.token_hex(16),  # so a double click submits once
        **context,
    )
