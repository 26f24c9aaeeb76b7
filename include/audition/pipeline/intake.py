"""How each flow's run begins, and the check that precedes any download."""

import secrets
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sqlalchemy.orm import Session

from audition.errors import InputError, PlatformError
from audition.pipeline.builds import wanted
from audition.pipeline.platform import Platform
from audition.pipeline.services import draft_service
from audition.pipeline.sources import SourceChanged, source_or_facts
from audition.pipeline.stage import Run, Stage
from audition.registry import artifacts, logs, runs, submissions, tokens
from audition.registry.tables import ArtifactKind, DagRun, Submission
from audition.schemas.flow import Flow
from audition.schemas.parsing import parse_spec
from audition.schemas.record import ModelFacts, Preflight
from audition.schemas.repo import is_folder
from audition.schemas.resolving import resolved_spec
from audition.schemas.spec import Spec
from audition.schemas.status import EVALUABLE, EvalStatus, Status
from audition.settings import Settings

DEFAULT_HUB_CONNECTION = "audition_hub"
_DEFAULT_REWARDS = {
    "embedded": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "cluster": "ChaiML/reward_gpt2_medium_preference_24m_e2",
}


def default_reward(settings: Settings) -> str:
    return settings.reward_repo or _DEFAULT_REWARDS[settings.mode]


def with_default_reward(spec: Spec, settings: Settings) -> Spec:
    return spec.model_copy(update={"reward_repo": spec.reward_repo or default_reward(settings)})


def accept(session: Session, spec: Spec, developer_uid: str, sealed_token: str | None) -> DagRun:
    """This and the next two register a run, which the caller then starts in Airflow."""
    submission = submissions.register(session, spec, developer_uid, sealed_token)
    return begin(session, Flow.SUBMISSION, runs.attempt_run_id(submission), submission)


def accept_again(
    session: Session, submission: Submission, caller: str, sealed_token: str | None
) -> DagRun:
    """Call `sources.check_folders` first, before the transaction."""
    # Or a developer could name an admin's private repo, and get it by asking for a redeploy.
    own = caller == submission.developer_uid
    submissions.redeploy(session, submission, sealed_token if own else None)
    return begin(session, Flow.SUBMISSION, runs.attempt_run_id(submission), submission)


def request(
    session: Session, flow: Flow, submission: Submission, *, by_admin: bool = True
) -> DagRun:
    """An evaluation or a teardown."""
    run_id = f"{submission.id}__{secrets.token_hex(4)}"
    return begin(session, flow, run_id, submission, by_admin=by_admin)


def open_run(
    platform: Platform,
    flow: Flow,
    run_id: str,
    conf: Mapping[str, Any],
    hub_token: Callable[[str], str | None] = lambda _: None,
) -> DagRun:
    """Tie a DAG run to the submission that its conf names or describes, once per run id."""
    fields = dict(conf)
    named = str(fields.pop("submission_id", None) or "").strip()
    spec = sealed = None
    if flow is Flow.SUBMISSION and not named:
        connection = str(fields.pop("hub_conn_id", None) or DEFAULT_HUB_CONNECTION)
        spec = with_default_reward(parse_spec(fields, platform.settings.limits), platform.settings)
        sealed = tokens.seal(platform.settings, hub_token(connection))
    elif not named:
        raise InputError("The run's conf needs a submission_id.")
    elif fields.get("model_repo"):
        raise InputError("Give a model_repo or a submission_id, not both.")
    with platform.registry.write() as session:
        if known := runs.find(session, flow, run_id):
            return known
        if spec:
            submission = submissions.register(session, spec, submissions.OPERATOR, sealed)
        else:
            submission = submissions.get(session, named)
        return begin(session, flow, run_id, submission)


def _require_possible(session: Session, flow: Flow, submission: Submission) -> None:
    possible = {
        Flow.SUBMISSION: submission.status is Status.PENDING,
        Flow.EVALUATION: submission.status in EVALUABLE,
        Flow.TEARDOWN: True,
    }[flow]
    if not possible:
        advice = "Wait for it." if submission.status is Status.PENDING else "Redeploy it instead."
        raise InputError(f"{submission.id} is {submission.status}. {advice}")
    if flow is Flow.EVALUATION:
        if runs.current(session, Flow.TEARDOWN, submission):
            raise InputError(f"{submission.id} is being torn down. Redeploy it instead.")
        if submission.status is Status.INACTIVE and submission.stress is None:
            raise InputError(f"{submission.id} was cancelled. Redeploy it instead.")
        if _needs_a_token_to_be_measured(session, submission):
            raise InputError(
                f"The damage from quantizing {submission.id} was never measured, and its repo is "
                "not public, so an evaluation would reject it. Redeploy it with a Hub token."
            )


def _needs_a_token_to_be_measured(session: Session, submission: Submission) -> bool:
    """Of an admitted model, which has something to lose. An evaluation is given no token."""
    built, model = submission.quantization, submission.model
    if not (submission.admitted and built and built.lacks_damage and model and model.private):
        return False
    artifact = artifacts.ready(session, wanted(submission, ArtifactKind.MODEL).key)
    return not (is_folder(submission.spec.model_repo) or (artifact and artifact.damage))


def begin(
    session: Session, flow: Flow, run_id: str, submission: Submission, *, by_admin: bool = True
) -> DagRun:
    _require_possible(session, flow, submission)
    logs.append(session, submission.id, f"run {run_id} of {flow.dag_id} is starting")
    if flow is Flow.EVALUATION:
        submission.eval_status = EvalStatus.PENDING
    elif flow is Flow.TEARDOWN:
        submissions.deactivate(session, submission, "a request to tear it down", bar=by_admin)
    return runs.bind(session, flow, run_id, submission)


def _require_servable(platform: Platform, submission: Submission) -> None:
    """Refuse now what would wait in the queue for ever, or what the deployer would refuse."""
    model, budget = wanted(submission, ArtifactKind.MODEL).facts, platform.sizing.budget
    needed = platform.sizing.service(model, submission.reward)
    if needed > budget.for_services:
        raise InputError(
            f"Serving this model takes {needed:g} {budget.unit}, and this installation has "
            f"{budget.for_services:.3g} for services. Submit a smaller model."
        )
    name, spec = submission.service_name, submission.spec
    draft = draft_service(name, spec, model, submission.reward, ("", ""), platform.settings.serving)
    platform.deployer.template(draft)


def _check_sources(run: Run) -> Preflight:
    # Every task imports every stage, and only this one should pay for the Hub's client.
    from audition.checkpoints.hub import Hub
    from audition.checkpoints.preflight import check_model, check_reward, require_within

    submission, settings = run.submission(), run.platform.settings
    spec, limits = submission.spec, settings.limits
    hub = Hub(settings.hub_endpoint, tokens.unseal(settings, submission.hub_token))
    model = source_or_facts(
        run, ArtifactKind.MODEL, lambda pinned: hub.open(spec.model_repo, pinned or spec.revision)
    )
    if isinstance(model, ModelFacts):
        require_within(limits, spec.model_repo, model.bytes)
        found = Preflight(model=model, reward=None, warnings=[], prompt=None, prompt_tokens=None)
    else:
        found = check_model(spec, limits, settings.arena, model)
    if spec.reward_repo:
        try:
            reward = source_or_facts(run, ArtifactKind.REWARD, partial(hub.open, spec.reward_repo))
            found.reward = (
                reward if isinstance(reward, ModelFacts) else check_reward(limits, reward)
            )
        except InputError as error:
            if spec.reward_repo != default_reward(settings) or isinstance(error, SourceChanged):
                raise
            raise PlatformError(
                f"The operator's default reward model is unusable. {error}"
            ) from None
    return found


def _preflight(run: Run) -> None:
    found = _check_sources(run)
    with run.editing() as (_, submission):
        submission.model, submission.reward = found.model, found.reward
        submission.spec = resolved_spec(submission.spec, found)
    _require_servable(run.platform, submission)
    spec = submission.spec
    for repo, facts in ((spec.model_repo, found.model), (spec.reward_repo, found.reward)):
        if facts:
            run.log(
                f"{repo} at {facts.revision[:12]} is a {facts.architecture} of "
                f"{facts.parameters:,} parameters ({facts.bytes / 1e6:,.0f} MB)"
            )
    for warning in found.warnings:
        run.log(warning, "WARNING")


def _intake_open(run: Run) -> str | None:
    return "an operator to resume the intake" if run.platform.intake_paused() else None


PREFLIGHT = Stage("preflight", _preflight, _intake_open)
