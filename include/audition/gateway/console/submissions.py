"""The list of a developer's submissions, each one's page, and their comparison."""

from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from audition.gateway import chats, submitting
from audition.gateway.console.checking import page_of, resubmit_url
from audition.gateway.console.details import PERIODS, details_of
from audition.gateway.console.following import poll_seconds
from audition.gateway.console.pages import render
from audition.gateway.console.sessions import Developer
from audition.gateway.routes import submissions as api
from audition.gateway.routes.paging import Offset
from audition.registry.tables import now
from audition.schemas.digits import thresholds_of
from audition.schemas.summary import mixed_safety_warning
from audition.schemas.variants import distinctions
from audition.system.addresses import is_confidential

router = APIRouter()

_ROWS = 50
_LOG_LINES = 1000
_IDLE_POLL_SECONDS = 10


@router.get("/submissions")
def list_submissions(request: Request, caller: Developer, offset: Offset = 0) -> Response:
    page = submitting.records(caller, _ROWS, offset)
    warning = mixed_safety_warning(page.items)
    return render(
        request,
        "submissions.html",
        page=page,
        safety_warning=warning,
        distinctions=distinctions(page.items),
        thresholds=thresholds_of(caller.gateway.settings.gates),
        poll_seconds=poll_seconds(caller, _IDLE_POLL_SECONDS),
        offset=offset,
        page_size=_ROWS,
    )


@router.get("/compare")
def compare(request: Request, caller: Developer, ids: api.Ids = ()) -> Response:
    comparison = submitting.compare(caller, ids)
    thresholds = thresholds_of(caller.gateway.settings.gates)
    return render(request, "compare.html", comparison=comparison, thresholds=thresholds)


@router.get("/submissions/{submission_id}")
def submission(
    request: Request,
    caller: Developer,
    submission_id: str,
    period: Literal["hour", "day", "week"] | None = None,
    after: Offset = 0,
) -> Response:
    """An open page asks for itself again, with the log `after` the line that it has reached."""
    # The log first, so that the rest of the page is no older than its last line.
    lines = submitting.log(caller, submission_id, after, _LOG_LINES)
    record = submitting.record(caller, submission_id)
    period = period or ("hour" if now() - record.timestamp < timedelta(hours=1) else "day")
    details = details_of(caller, record, period)
    wanted = 1 if details.busy or len(lines) == _LOG_LINES else _IDLE_POLL_SECONDS
    return render(
        request,
        "submission.html",
        record=record,
        details=details,
        resubmit_url=resubmit_url(record.kind, record.submission_id),
        max_kl=caller.gateway.settings.gates.max_kl,
        propriety_minimum=caller.gateway.settings.retirement.propriety_minimum,
        lines=lines,
        reached=lines[-1].number if lines else after,
        poll_seconds=poll_seconds(caller, wanted),
        period=period,
        periods=PERIODS,
        takes_key=is_confidential(caller.base_url),
        sharing=chats.sharing(caller),
    )


@router.post("/submissions/{submission_id}/deactivate")
def deactivate(caller: Developer, submission_id: str) -> Response:
    return page_of(submitting.deactivate(caller, submission_id))


@router.post("/submissions/{submission_id}/redeploy")
def redeploy(
    caller: Developer,
    submission_id: str,
    hub_token: Annotated[str, Form()] = "",
    key: Annotated[str, Form()] = "",
) -> Response:
    return page_of(submitting.redeploy(caller, submission_id, hub_token, key))


@router.post("/submissions/{submission_id}/evaluate")
def evaluate(caller: Developer, submission_id: str) -> Response:
    return page_of(submitting.evaluate(caller, submission_id))


@router.post("/submissions/{submission_id}/teardown")
def teardown(caller: Developer, submission_id: str) -> Response:
    return page_of(submitting.teardown(caller, submission_id))


@router.get("/submissions/{submission_id}/preferences")
def preferences(caller: Developer, submission_id: str) -> Response:
    return api.preferences(caller, submission_id)
