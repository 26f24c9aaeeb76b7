"""What developers do with their own submissions. The lifecycle says whether it may happen."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from sqlalchemy import Select, select

from audition.checkpoints.adapters.source import needs_no_token
from audition.checkpoints.hub import Hub
from audition.checkpoints.preflight import preflight
from audition.errors import InputError, about
from audition.gates import comparison
from audition.gateway import disclosure
from audition.gateway.caller import Caller
from audition.gateway.refusals import Refusal
from audition.inputs.repo_names import parse_repo
from audition.lifecycle import endpoints, intake
from audition.lifecycle.actions import require_permitted
from audition.lifecycle.default_reward import default_reward, with_default_reward
from audition.lifecycle.members import check_blend
from audition.lifecycle.servable import require_servable
from audition.registry import logs, platform_state, trainings
from audition.registry.access_tables import IdempotencyRecord
from audition.registry.records import record_of, records_of, summaries_of
from audition.registry.tables import Submission
from audition.schemas.competition import CompetitionRules
from audition.schemas.endpoint import checked_key, take_from_endpoint
from audition.schemas.hold import Hold
from audition.schemas.hub_token import checked_token
from audition.schemas.parsing import parse_spec
from audition.schemas.record import LogLine, Preflight, Record
from audition.schemas.role import Role
from audition.schemas.spec import Spec
from audition.schemas.status import Status
from audition.schemas.summary import Summary
from audition.schemas.variants import distinctions
from audition.schemas.views import Comparison, Page

_PREFLIGHT_WAIT_SECONDS = 5


def check(caller: Caller, fields: Mapping[str, Any], hub_token: object = None) -> Preflight:
    fields, key = take_from_endpoint(fields, "key")
    spec, token, gateway = _spec(caller, fields), checked_token(hub_token), caller.gateway
    require_permitted(caller.requester, spec)
    with gateway.registry.read() as session:
        outlook = intake.outlook(session, caller.name, spec)
    if spec.endpoint:
        found = _check_endpoint(caller, spec, checked_key(key))
    else:
        found = _check_models(caller, spec, token, outlook.competition)
    return disclosure.preflight(found.with_outlook(outlook))


def _check_models(
    caller: Caller, spec: Spec, token: str | None, rules: CompetitionRules | None
) -> Preflight:
    gateway = caller.gateway
    if spec.blend:
        with gateway.registry.read() as session:
            return check_blend(session, gateway.settings, spec, caller.requester.developer)
    with gateway.registry.read() as session:
        trained = trainings.facts_of(session, spec.reward_source)
    with _turn_to_check(caller):
        hub = Hub(gateway.settings.hub_endpoint, token)
        limits, arena = gateway.settings.limits, gateway.settings.arena
        found = preflight(spec, hub, limits=limits, arena=arena, trained=trained, rules=rules)
    assert found.model
    with about("model_repo"):
        require_servable(gateway.settings, spec.generation_params, found.model, found.reward)
    return found


def _check_endpoint(caller: Caller, spec: Spec, key: str | None) -> Preflight:
    endpoints.require_allowed(caller.gateway.settings, spec, caller.requester.developer)
    with _turn_to_check(caller):
        return endpoints.check(caller.gateway.settings, spec, key)


@contextmanager
def _turn_to_check(caller: Caller) -> Iterator[None]:
    if not caller.gateway.preflights.acquire(timeout=_PREFLIGHT_WAIT_SECONDS):
        raise Refusal(503, "Too many checks are running. Try again.", {"Retry-After": "5"})
    try:
        yield
    finally:
        caller.gateway.preflights.release()


def is_public(caller: Caller, repo: str) -> bool:
    try:
        name, _ = parse_repo(repo)
    except ValueError as error:
        raise InputError(f"The repo is not valid: {error}.") from None
    return needs_no_token(Hub(caller.gateway.settings.hub_endpoint), name)


def submit(
    caller: Caller,
    fields: Mapping[str, Any],
    hub_token: object = None,
    idempotency_key: str | None = None,
) -> Record:
    fields, given = take_from_endpoint(fields, "key")
    spec, token, key = _spec(caller, fields), checked_token(hub_token), checked_key(given)
    if spec.endpoint and not is_a_repeat(caller, idempotency_key):
        caller.gateway.lifecycle.require_may_enter(caller.requester, spec)
        _check_endpoint(caller, spec, key)  # so that a mistake stores no key and no record
    caller.gateway.airflow_watch.refresh()  # so that the answer tells of a pause
    id_ = caller.gateway.lifecycle.submit(caller.requester, spec, token, idempotency_key, key)
    return record(caller, id_)


def hold_on_new(caller: Caller) -> Hold | None:
    with caller.gateway.registry.read() as session:
        return platform_state.hold_on_new(platform_state.get(session))


def is_a_repeat(caller: Caller, idempotency_key: str | None) -> bool:
    with caller.gateway.registry.read() as session:
        return session.get(IdempotencyRecord, (caller.name, idempotency_key or "")) is not None


def redeploy(
    caller: Caller, submission_id: str, hub_token: object = None, endpoint_key: object = None
) -> Record:
    id_, key = _own_id(caller, submission_id), checked_key(endpoint_key)
    caller.gateway.airflow_watch.refresh()
    with _turn_to_check(caller) if key else nullcontext():
        caller.gateway.lifecycle.redeploy(caller.requester, id_, checked_token(hub_token), key)
    return record(caller, id_)


def replace_key(caller: Caller, submission_id: str, given: object) -> Record:
    id_ = _own_id(caller, submission_id)
    if not (key := checked_key(given)):
        raise InputError("Give the endpoint's new `key`.")
    with _turn_to_check(caller):
        caller.gateway.lifecycle.replace_key(caller.requester, id_, key)
    return record(caller, id_)


def evaluate(caller: Caller, submission_id: str) -> Record:
    caller.gateway.lifecycle.evaluate(caller.requester, _own_id(caller, submission_id))
    return record(caller, submission_id)


def teardown(caller: Caller, submission_id: str) -> Record:
    caller.gateway.lifecycle.teardown(caller.requester, _own_id(caller, submission_id))
    return record(caller, submission_id)


def deactivate(caller: Caller, submission_id: str) -> Record:
    caller.gateway.lifecycle.deactivate(caller.requester, _own_id(caller, submission_id))
    return record(caller, submission_id)


def record(caller: Caller, submission_id: str) -> Record:
    with caller.own(submission_id) as (session, submission):
        return _shown(caller, record_of(session, submission, caller.gateway.settings.arena))


def records(
    caller: Caller, limit: int, offset: int = 0, status: Status | None = None
) -> Page[Record]:
    with caller.gateway.registry.read() as session:
        rows = session.scalars(_listed(caller, limit, offset, status)).all()
        found = records_of(session, rows, caller.gateway.settings.arena)
    return Page.of([_shown(caller, each) for each in found], limit, offset)


def summaries(
    caller: Caller, limit: int, offset: int = 0, status: Status | None = None
) -> Page[Summary]:
    with caller.gateway.registry.read() as session:
        return Page.of(summaries_of(session, _listed(caller, limit, offset, status)), limit, offset)


def distinctions_among(caller: Caller, submission_ids: Collection[str]) -> dict[str, str]:
    """What sets each apart, for a list of everybody's. It is blank but for the caller's own."""
    query = select(Submission).where(Submission.id.in_(submission_ids))
    if not caller.is_admin:
        query = query.filter_by(developer_uid=caller.name)
    with caller.gateway.registry.read() as session:
        own = summaries_of(session, query) if caller.role.covers(Role.DEVELOPER) else []
    return dict.fromkeys(submission_ids, "") | distinctions(own)


def _listed(caller: Caller, limit: int, offset: int, status: Status | None) -> Select[Submission]:
    """The caller's own, or everybody's for an admin. The newest come first."""
    caller.require(Role.DEVELOPER)
    query = select(Submission).order_by(Submission.created_at.desc(), Submission.id)
    if not caller.is_admin:
        query = query.filter_by(developer_uid=caller.name)
    if status:
        query = query.filter_by(status=status)
    return query.offset(offset).limit(limit + 1)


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


def _own_id(caller: Caller, submission_id: str) -> str:
    with caller.own(submission_id) as (_, submission):
        return submission.id


def _shown(caller: Caller, found: Record) -> Record:
    id_ = found.submission_id
    found.preference_data_url = f"{caller.base_url}/api/v1/submissions/{id_}/preferences"
    return disclosure.record(found, caller.role)


def _spec(caller: Caller, fields: Mapping[str, Any]) -> Spec:
    caller.require(Role.DEVELOPER)
    settings = caller.gateway.settings
    spec = parse_spec(fields, settings.limits)
    # A record shows a default that is a folder by this name, and may be submitted again.
    if spec.reward_repo == disclosure.source(default_reward(settings), Role.DEVELOPER):
        spec = spec.model_copy(update={"reward_repo": None})
    return with_default_reward(spec, settings)
