"""What developers do with their submissions."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from audition.checkpoints.hub import Hub
from audition.checkpoints.preflight import preflight
from audition.errors import InputError
from audition.gates import comparison
from audition.gateway import disclosure
from audition.gateway.caller import Caller
from audition.gateway.refusals import Refusal
from audition.inputs.repo_names import parse_repo
from audition.pipeline import intake, sources
from audition.pipeline.evaluation import is_being_evaluated
from audition.registry import logs, runs, submissions, tokens
from audition.registry.access_tables import Receipt
from audition.registry.records import record_of
from audition.registry.tables import Submission
from audition.schemas.flow import Flow
from audition.schemas.parsing import parse_spec
from audition.schemas.record import LogLine, Preflight, Record
from audition.schemas.resolving import is_same_submission
from audition.schemas.role import Role
from audition.schemas.spec import Spec
from audition.schemas.status import ACTIVE, EvalStatus, Status
from audition.schemas.views import Comparison, Page

_PREFLIGHT_WAIT_SECONDS = 5


def check(caller: Caller, fields: Mapping[str, Any], hub_token: object = None) -> Preflight:
    spec, token, gateway = _spec(caller, fields), _token(hub_token), caller.gateway
    if not gateway.preflights.acquire(timeout=_PREFLIGHT_WAIT_SECONDS):
        raise Refusal(503, "Too many checks are running. Try again.", {"Retry-After": "5"})
    try:
        hub = Hub(gateway.settings.hub_endpoint, token)
        limits, arena = gateway.settings.limits, gateway.settings.arena
        return disclosure.preflight(preflight(spec, hub, limits=limits, arena=arena))
    finally:
        gateway.preflights.release()


def is_public(caller: Caller, repo: str) -> bool:
    try:
        name, _ = parse_repo(repo)
    except ValueError as error:
        raise InputError(f"The repo is not valid: {error}.") from None
    return Hub(caller.gateway.settings.hub_endpoint).is_public(name)


def submit(
    caller: Caller,
    fields: Mapping[str, Any],
    hub_token: object = None,
    idempotency_key: str | None = None,
) -> Record:
    """Accepted without asking the Hub or Airflow, so neither's outage loses it."""
    spec, sealed = _spec(caller, fields), tokens.seal(caller.gateway.settings, _token(hub_token))
    with caller.gateway.registry.write() as session:
        if idempotency_key and (receipt := session.get(Receipt, (caller.name, idempotency_key))):
            earlier = submissions.get(session, receipt.submission_id)
            if not is_same_submission(spec, earlier.spec):
                raise Refusal(409, f"That idempotency key was for {earlier.id}, which differs.")
            return _record(caller, session, earlier)
        _require_quota(caller, session)
        run = intake.accept(session, spec, caller.name, sealed)
        if idempotency_key:
            names = {"developer_uid": caller.name, "idempotency_key": idempotency_key}
            session.add(Receipt(**names, submission_id=run.submission_id))
    caller.gateway.dispatcher.add(run)
    return record(caller, run.submission_id)


def redeploy(caller: Caller, submission_id: str, hub_token: object = None) -> Record:
    with caller.own(submission_id) as (_, submission):
        _require_unbarred(caller, submission)
    sources.check_folders(
        caller.gateway.registry, submission.id
    )  # too slow for a write transaction
    with caller.own(submission_id, write=True) as (session, submission):
        if submission.status is Status.PENDING:
            raise Refusal(409, f"{submission.id} is pending. Wait for it, or deactivate it first.")
        _require_unbarred(caller, submission)
        _require_quota(caller, session, submission)
        sealed = tokens.seal(caller.gateway.settings, _token(hub_token))
        run = intake.accept_again(session, submission, caller.name, sealed)
    caller.gateway.dispatcher.add(run)
    return record(caller, submission_id)


def evaluate(caller: Caller, submission_id: str) -> Record:
    return _start(caller, submission_id, Flow.EVALUATION)


def teardown(caller: Caller, submission_id: str) -> Record:
    return _start(caller, submission_id, Flow.TEARDOWN)


def deactivate(caller: Caller, submission_id: str) -> Record:
    with caller.own(submission_id, write=True) as (session, submission):
        submissions.deactivate(
            session, submission, f"a request by {caller.name}", bar=caller.is_admin
        )
    return record(caller, submission_id)


def record(caller: Caller, submission_id: str) -> Record:
    with caller.own(submission_id) as (session, submission):
        return _record(caller, session, submission)


def records(
    caller: Caller, limit: int, offset: int = 0, status: Status | None = None
) -> Page[Record]:
    """The caller's own, or everybody's for an admin. The newest come first."""
    caller.require(Role.DEVELOPER)
    query = select(Submission).order_by(Submission.created_at.desc(), Submission.id)
    if not caller.is_admin:
        query = query.filter_by(developer_uid=caller.name)
    if status:
        query = query.filter_by(status=status)
    with caller.gateway.registry.read() as session:
        rows = session.scalars(query.offset(offset).limit(limit + 1)).all()
        return Page.of([_record(caller, session, row) for row in rows], limit, offset)


def compare(caller: Caller, submission_ids: Sequence[str]) -> Comparison:
    with caller.gateway.registry.read() as session:
        own = [caller.find_own(session, id_) for id_ in comparison.distinct(submission_ids)]
        return disclosure.comparison(comparison.compare(session, own), caller.role)


def log(
    caller: Caller, submission_id: str, after: int = 0, limit: int | None = None
) -> list[LogLine]:
    with caller.own(submission_id) as (session, submission):
        lines = logs.read(session, submission.id, after, limit)
        return disclosure.log(lines, submission.spec, caller.role)


def _start(caller: Caller, submission_id: str, flow: Flow) -> Record:
    with caller.own(submission_id, write=True) as (session, submission):
        if flow is Flow.EVALUATION:
            if is_being_evaluated(submission):
                raise Refusal(409, f"{submission.id} is being judged already. Wait for that.")
            _require_unbarred(caller, submission)
            _require_quota(caller, session, submission)
        elif runs.current(session, flow, submission):
            # The sweep finishes one that was lost. An admin's request still bars it.
            submissions.deactivate(session, submission, "its teardown", bar=caller.is_admin)
            return _record(caller, session, submission)
        run = intake.request(session, flow, submission, by_admin=caller.is_admin)
    caller.gateway.dispatcher.add(run)
    return record(caller, submission_id)


def _require_unbarred(caller: Caller, submission: Submission) -> None:
    if submission.barred and not caller.is_admin:
        raise Refusal(
            403,
            f"{submission.id} was stopped by an admin or as improper, or is not known to have been "
            "stopped by its owner. So only an admin can redeploy or evaluate it.",
        )


def _record(caller: Caller, session: Session, submission: Submission) -> Record:
    found = record_of(session, submission, caller.gateway.settings.arena)
    found.preference_data_url = f"{caller.base_url}/api/v1/submissions/{submission.id}/preferences"
    return disclosure.record(found, caller.role)


def _spec(caller: Caller, fields: Mapping[str, Any]) -> Spec:
    caller.require(Role.DEVELOPER)
    settings = caller.gateway.settings
    spec = parse_spec(fields, settings.limits)
    # A record shows a default that is a folder by this name, and may be submitted again.
    if spec.reward_repo == disclosure.source(intake.default_reward(settings), Role.DEVELOPER):
        spec = spec.model_copy(update={"reward_repo": None})
    return intake.with_default_reward(spec, settings)


def _token(given: object) -> str | None:
    """It goes into a header and an environment. No message may quote it."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return None
    token = given.strip() if isinstance(given, str) else ""
    if not (0 < len(token) <= 2000 and token.isascii() and token.isprintable()) or " " in token:
        raise InputError("The Hub token should be one word of ASCII, such as hf_ and 34 letters.")
    return token


def quota_left(caller: Caller, session: Session, besides: Submission | None = None) -> int | None:
    """How many more the caller may have live. An admin has no quota."""
    if caller.is_admin:
        return None
    live = or_(Submission.status.in_(ACTIVE), Submission.eval_status == EvalStatus.PENDING)
    query = select(func.count()).where(live, Submission.developer_uid == caller.name)
    if besides:
        query = query.where(Submission.id != besides.id)
    return max(0, caller.gateway.settings.gateway.live_submissions - session.scalars(query).one())


def _require_quota(caller: Caller, session: Session, besides: Submission | None = None) -> None:
    if quota_left(caller, session, besides) == 0:
        most = caller.gateway.settings.gateway.live_submissions
        raise Refusal(429, f"You have reached the quota of {most} live. Deactivate one first.")
