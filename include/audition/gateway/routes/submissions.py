"""/api/v1: a developer's own submissions."""

from datetime import timedelta
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Query, Response

from audition.arena import shared_chats, usage
from audition.arena.leaderboard import rating_history
from audition.gateway import submitting
from audition.gateway.routes.bearer import Developer
from audition.gateway.routes.paging import Limit, Offset, download
from audition.gateway.routes.reasons import AuditedDeveloper
from audition.schemas.hub_token import take_hub_token
from audition.schemas.record import LogLine, Preflight, Record
from audition.schemas.status import Status
from audition.schemas.summary import Summary
from audition.schemas.views import Comparison, Page, RatingAt, RepoAccess, Thumb, Usage

router = APIRouter(prefix="/api/v1", tags=["Submissions"])

Fields = Annotated[
    dict[str, Any],
    Body(
        description="The fields of a submission file, with `hub_token` or `hf_token` for a private "
        "repo, and an endpoint's key itself as `endpoint.key`.",
        examples=[{"model_repo": "HuggingFaceTB/SmolLM2-360M-Instruct", "temperature": 0.7}],
    ),
]
Ids = Annotated[tuple[str, ...], Query(alias="id", description="Once for each submission.")]


@router.post("/checks")
def check(caller: Developer, fields: Fields) -> Preflight:
    """Run a submission's fields through preflight alone, and render a short chat. Nothing is
    stored.
    """
    return submitting.check(caller, *take_hub_token(fields))


@router.get("/repo-access")
def repo_access(caller: Developer, repo: str) -> RepoAccess:
    """Tell whether the gateway can read a Hub repo with no token, and an adapter's base too."""
    return RepoAccess(public=submitting.is_public(caller, repo))


@router.post("/submissions", status_code=202)
def submit(
    caller: AuditedDeveloper,
    fields: Fields,
    response: Response,
    idempotency_key: Annotated[str | None, Header(pattern=r"^[ -~]{1,200}$")] = None,
) -> Record:
    """Submit the fields of a submission file, with `hub_token` or `endpoint.key` if one is needed.
    Sent again with the same `Idempotency-Key` header, it gives the first one's record.
    """
    fields, token = take_hub_token(fields)
    fields.pop("reason", None)  # the caller has it
    record = submitting.submit(caller, fields, token, idempotency_key)
    response.headers["Location"] = f"{router.prefix}/submissions/{record.submission_id}"
    return record


@router.get("/submissions")
def list_submissions(
    caller: Developer, limit: Limit = 100, offset: Offset = 0, status: Status | None = None
) -> Page[Record]:
    """List your records, the newest first. An admin gets everybody's."""
    return submitting.records(caller, limit, offset, status)


@router.get("/summaries")
def list_summaries(
    caller: Developer, limit: Limit = 100, offset: Offset = 0, status: Status | None = None
) -> Page[Summary]:
    """List the same submissions with only their statuses and scores, which is far quicker."""
    return submitting.summaries(caller, limit, offset, status)


@router.get("/comparison")
def compare(caller: Developer, ids: Ids = ()) -> Comparison:
    """Compare 2 to 10 submissions: their settings, M-Eval, safety and latency."""
    return submitting.compare(caller, ids)


@router.get("/submissions/{submission_id}")
def record(caller: Developer, submission_id: str) -> Record:
    """Get a submission's record."""
    return submitting.record(caller, submission_id)


@router.get("/submissions/{submission_id}/logs")
def logs(
    caller: Developer, submission_id: str, after: Offset = 0, limit: Limit = 1000
) -> list[LogLine]:
    """Get up to 1,000 lines of its log whose `number` is past `after`, the oldest first."""
    return submitting.log(caller, submission_id, after, limit)


@router.post("/submissions/{submission_id}/deactivate")
def deactivate(caller: AuditedDeveloper, submission_id: str) -> Record:
    """Retire a deployed submission, or cancel a pending one."""
    return submitting.deactivate(caller, submission_id)


@router.post("/submissions/{submission_id}/redeploy", status_code=202)
def redeploy(
    caller: AuditedDeveloper,
    submission_id: str,
    hub_token: Annotated[Any, Body(embed=True)] = None,
    endpoint_key: Annotated[Any, Body()] = None,
) -> Record:
    """Start again from `pending`. An endpoint that was torn down needs its key again."""
    return submitting.redeploy(caller, submission_id, hub_token, endpoint_key)


@router.put("/submissions/{submission_id}/key")
def replace_key(
    caller: AuditedDeveloper, submission_id: str, key: Annotated[Any, Body(embed=True)] = None
) -> Record:
    """Give an endpoint a new key, once its server takes it. Its rating stays."""
    return submitting.replace_key(caller, submission_id, key)


@router.post("/submissions/{submission_id}/evaluate", status_code=202)
def evaluate(caller: AuditedDeveloper, submission_id: str) -> Record:
    """Judge it again. It is over when `model_eval_status` is no longer `pending`."""
    return submitting.evaluate(caller, submission_id)


@router.post("/submissions/{submission_id}/teardown", status_code=202)
def teardown(caller: AuditedDeveloper, submission_id: str) -> Record:
    """Delete its service and artifacts. Its record stays, and becomes `torndown`."""
    return submitting.teardown(caller, submission_id)


@router.get("/submissions/{submission_id}/metrics")
def metrics(
    caller: Developer,
    submission_id: str,
    step: Annotated[int, Query(ge=1, le=366 * 86400, description="In seconds.")] = 3600,
    steps: Limit = 24,
) -> list[Usage]:
    """Get its requests, errors, tokens and latency in `steps` periods of `step` seconds, the oldest
    first.
    """
    with caller.own(submission_id) as (session, submission):
        return usage.usage_over_time(session, submission.id, timedelta(seconds=step), steps)


@router.get("/submissions/{submission_id}/ratings")
def ratings(
    caller: Developer, submission_id: str, limit: Limit = 1000, offset: Offset = 0
) -> Page[RatingAt]:
    """List its rating over time, the oldest first."""
    with caller.own(submission_id) as (session, submission):
        return Page.of(rating_history(session, submission.id, offset, limit + 1), limit, offset)


@router.get("/submissions/{submission_id}/feedback")
def feedback(
    caller: Developer, submission_id: str, limit: Limit = 100, offset: Offset = 0
) -> Page[Thumb]:
    """List its thumbs with their chats, the newest first. An owner gets only the shared chats."""
    with caller.own(submission_id) as (session, submission):
        given = shared_chats.feedback(
            session, submission.id, limit + 1, offset, owner=caller.chat_reader
        )
    return Page.of(given, limit, offset)


@router.get("/submissions/{submission_id}/preferences")
def preferences(caller: Developer, submission_id: str) -> Response:
    """Download its battles as JSON Lines of `prompt`, `chosen`, `rejected` and `battle_id`. An
    owner gets only the shared chats.
    """
    with caller.own(submission_id) as (_, submission):
        id_ = submission.id
    lines_of = partial(shared_chats.preferences_jsonl, submission_id=id_, owner=caller.chat_reader)
    return download(caller, f"{id_}.jsonl", "application/jsonl", lines_of)
