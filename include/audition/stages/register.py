"""Tie the run to its submission: a new one, one to redeploy, or one to evaluate."""

from contextlib import suppress
from functools import partial

from audition.errors import InputError
from audition.lifecycle import endpoints, recovery
from audition.lifecycle.actions import Requester
from audition.schemas.endpoint import checked_key
from audition.schemas.flow import Flow
from audition.schemas.hub_token import TOKEN_FIELDS
from audition.schemas.parsing import CONTESTANT_FIELDS, parse_spec
from audition.stages.shared.registration import required_submission, tie_to_submission
from audition.stages.shared.task import Task

_ENDPOINT_PREFIX = "endpoint_"
_NOT_OF_A_SPEC = ("submission_id", "hub_conn_id", "endpoint_conn_id", "reason", *TOKEN_FIELDS)


def register(task: Task) -> str:
    return tie_to_submission(task, partial(_request, task))


def _request(task: Task, by: Requester) -> None:
    platform, named = task.platform, task.named_submission
    if task.flow is Flow.EVALUATION:
        platform.lifecycle.evaluate(by, required_submission(task))
        return
    for name in filter(task.request.get, TOKEN_FIELDS):
        raise InputError(
            f"{name}: Airflow stores a run's conf and shows it, so a token is never taken from "
            "there. Delete this run, and revoke the token. Make a new one the password of a "
            "connection, and name that in hub_conn_id."
        )
    fields = {k: v for k, v in task.request.items() if k not in _NOT_OF_A_SPEC}
    parse = partial(parse_spec, limits=platform.settings.limits)
    given = [field for field in CONTESTANT_FIELDS if str(fields.get(field) or "").strip()]
    if named and given:
        raise InputError(f"Give a {given[0]} or a submission_id, not both.")
    if not named:
        try:
            spec = parse(fields)
        except InputError as error:
            advice = "" if given else "\nGive a model_repo, or a submission_id to redeploy."
            raise InputError(f"{error}{advice}") from None
        key = _endpoint_key(task)
        if spec.endpoint:
            platform.lifecycle.require_may_enter(by, spec)
            endpoints.preflight(platform.settings, spec, key)  # so that a mistake stores nothing
        platform.lifecycle.submit(by, spec, task.hub_token(), endpoint_key=key)
        return
    any_model = {"model_repo": "any/model"}  # a form sends its defaults too
    if parse(fields | any_model) != parse(any_model):
        raise InputError(
            f"A redeploy keeps the settings of {named:.80}. Leave the other fields as they are, or "
            "submit it anew."
        )
    key = _endpoint_key(task)
    if not recovery.take_over(platform, named, by):
        platform.lifecycle.redeploy(by, named, task.hub_token(), key)
    elif key:
        platform.lifecycle.replace_key(by, named, key)


def _endpoint_key(task: Task) -> str | None:
    """The name is never quoted, since it may be the key, pasted by mistake."""
    if not (conn_id := str(task.conf.get("endpoint_conn_id") or "").strip()):
        return None
    # Or whoever may trigger the DAG could have any connection's password sent to their own server.
    if not conn_id.lower().startswith(_ENDPOINT_PREFIX):
        raise InputError(
            f"endpoint_conn_id: only a connection whose name starts with {_ENDPOINT_PREFIX} is "
            "sent to an endpoint. Add one whose password is the endpoint's key, and give its name."
        )
    with suppress(LookupError):
        if key := checked_key(task.connection_password(conn_id)):
            return key
    raise InputError(
        "endpoint_conn_id: Airflow has no connection of that name with a password. Add one, whose "
        "password is the endpoint's key, and give its name."
    )
