"""Template, deploy and wait: giving a submission a service, and taking it away."""

from collections.abc import Callable
from datetime import timedelta

from sqlalchemy.orm import Session

from audition.deploy.deployer import Phase, ServiceSpec
from audition.errors import PlatformError
from audition.pipeline.builds import wanted
from audition.pipeline.corruption import condemn_damaged
from audition.pipeline.platform import Platform
from audition.pipeline.stage import ArtifactGone, Run, Stage
from audition.registry import capacity, logs, pool_capacity, submissions
from audition.registry.tables import Artifact, ArtifactKind, ArtifactState, Service, Submission, now
from audition.schemas.record import ModelFacts
from audition.schemas.spec import Spec
from audition.schemas.status import ENDED, EvalStatus
from audition.serving.client import PredictorClient
from audition.serving.config import PredictorConfig
from audition.settings.pipeline import Serving

_READINESS_SECONDS = 10


def draft_service(
    name: str,
    spec: Spec,
    model: ModelFacts,
    reward: ModelFacts | None,
    stores: tuple[str, str],
    serving: Serving,
) -> ServiceSpec:
    """The service before its artifacts exist, with a placeholder for the prefix of each."""
    model_uri, reward_uri = (f"{uri}ARTIFACT/" for uri in stores)
    predictor = PredictorConfig.for_spec(name, spec, model_uri, reward_uri, serving)
    return ServiceSpec(1, predictor, model, reward)


def render(platform: Platform, session: Session, submission: Submission) -> Service:
    """Rendered before every start, so that a restart follows today's settings and artifacts."""

    def uri(kind: ArtifactKind) -> str:
        artifact = session.get(Artifact, wanted(submission, kind).key)
        if artifact is None or artifact.state is not ArtifactState.READY or not artifact.prefix:
            raise ArtifactGone(f"The {kind} artifact is gone. A redeploy builds it again.")
        return platform.stores[kind].uri(artifact.prefix)

    name, spec = submission.service_name, submission.spec
    predictor = PredictorConfig.for_spec(
        name, spec, uri(ArtifactKind.MODEL), uri(ArtifactKind.REWARD), platform.settings.serving
    )
    model = wanted(submission, ArtifactKind.MODEL).facts
    service = ServiceSpec(submission.attempt, predictor, model, submission.reward)
    manifest = platform.deployer.template(service)
    return session.merge(
        Service(submission_id=submission.id, attempt=submission.attempt, manifest=manifest)
    )


def _template(run: Run) -> None:
    with run.editing() as (session, submission):
        render(run.platform, session, submission)


def _holder(submission_id: str) -> str:
    return f"{submission_id}/service"


def _room_for_service(run: Run) -> str | None:
    platform = run.platform
    while True:
        with run.editing() as (session, submission):
            share = platform.sizing.service(
                wanted(submission, ArtifactKind.MODEL).facts, submission.reward
            )
            budget, holder = platform.sizing.budget, _holder(submission.id)
            reach = pool_capacity.reach(session, budget, platform.settings.retirement.min_pool)
            standing = capacity.request(
                session, budget, holder, submission.id, share, for_service=True, reach=reach
            )
            if standing.position and share > reach:
                return (
                    f"room to serve (place {standing.position} in the queue). It does not fit "
                    "beside the baseline and the minimum pool, so smaller models go first"
                )
            other = capacity.next_to_give_way(session) if standing.crowded_out else None
            if other is None:
                break
            logs.append(session, other.id, "its service gives way to a submission that is waiting")
        remove_service(platform, other, only_if=is_idle)
    return f"room to serve (place {standing.position} in the queue)" if standing.position else None


def create_service(platform: Platform, submission: Submission, service: Service) -> None:
    platform.deployer.create(service.manifest)
    with platform.registry.read() as session:
        disowned = session.get(Service, submission.id) is None
    if disowned:  # a teardown came between the decision and the deed
        platform.deployer.delete(submission.service_name, submission.attempt)


def _start(run: Run) -> None:
    with run.editing() as (session, submission):
        service = render(run.platform, session, submission)
        service.started_at, service.url = now(), None
    create_service(run.platform, submission, service)
    run.log(f"created the service {submission.service_name}")


def _deploy(run: Run) -> None:
    submission = run.submission()
    if run.platform.deployer.watch(submission.service_name).attempt < submission.attempt:
        _start(run)


def service_settled(run: Run) -> str | None:
    """Start the service if there is none, and wait until it answers, dies or runs out of time."""
    if reason := _room_for_service(run):
        return reason
    _deploy(run)
    state = run.platform.deployer.watch(run.submission().service_name)
    with run.platform.registry.read() as session:
        service = session.get(Service, run.submission_id)
    patience = timedelta(seconds=run.platform.settings.deadlines.ready_seconds)
    if (
        state.phase is Phase.STARTING
        and service
        and now() < (service.started_at or now()) + patience
    ):
        return "the service to start"
    return None


def service_url(run: Run) -> str:
    """The address of the settled service. One that died or hangs is deleted, for a fresh try."""
    submission, deployer = run.submission(), run.platform.deployer
    state = deployer.watch(submission.service_name)
    if state.url:
        with run.editing() as (session, _):
            session.get_one(Service, submission.id).url = state.url
        return state.url
    deployer.delete(submission.service_name, submission.attempt)
    if state.phase is Phase.STARTING:
        seconds = run.platform.settings.deadlines.ready_seconds
        detail = f" {state.detail}" if state.detail else ""
        raise PlatformError(f"The service was not ready in {seconds:g} s, and was deleted.{detail}")
    if state.error and condemn_damaged(run.platform, submission, state.error):
        raise ArtifactGone(str(state.error))
    raise state.error or PlatformError("The service vanished.")


def is_idle(submission: Submission) -> bool:
    return submission.status in ENDED and submission.eval_status is not EvalStatus.PENDING


def remove_service(
    platform: Platform, submission: Submission, only_if: Callable[[Submission], bool]
) -> bool:
    """Delete the service, and free its room if `only_if` still holds by the time it is gone."""
    found = platform.deployer.delete(submission.service_name, submission.attempt)
    with platform.registry.write() as session:
        latest = submissions.get(session, submission.id)
        if latest.attempt == submission.attempt and only_if(latest):
            capacity.release(session, _holder(submission.id))
            if service := session.get(Service, submission.id):
                session.delete(service)
    return found


def _confirm_ready(run: Run) -> None:
    url = service_url(run)
    run.log("the service answers")
    if engine := PredictorClient(url, _READINESS_SECONDS).engine():
        run.log(f"it generates with {engine:.400}")


TEMPLATE = Stage("template", _template)
DEPLOY = Stage("deploy", _deploy, _room_for_service)
WAIT_READY = Stage("wait_ready", _confirm_ready, service_settled, sensor=True)
