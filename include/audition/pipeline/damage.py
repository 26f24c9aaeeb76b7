"""The damage stage: compare an artifact with its source, once however many submissions use it."""

import math

from sqlalchemy.orm import Session

from audition.errors import PlatformError
from audition.pipeline.builds import wanted
from audition.pipeline.corruption import condemn_damaged
from audition.pipeline.evaluation import is_being_evaluated
from audition.pipeline.jobs import run_job
from audition.pipeline.messages import DamageFound, DamageJob
from audition.pipeline.platform import MEMORY, Platform
from audition.pipeline.services import is_idle, remove_service
from audition.pipeline.stage import Run, Stage
from audition.registry import artifacts, capacity, logs
from audition.registry.tables import Artifact, ArtifactState, Kind, Submission
from audition.submission.record import Damage


def _most_memory_gb(session: Session, platform: Platform) -> float:
    """A job's share, or all of a memory budget but the services that may never give way."""
    budget, usual = platform.sizing.budget, platform.settings.capacity.job_memory_gb
    if budget.unit != MEMORY or math.isinf(budget.total):
        return usual
    _, staying = capacity.held_by_services(session)
    return max(usual, budget.total - staying)


def _artifact(session: Session, submission: Submission) -> Artifact | None:
    artifact = session.get(Artifact, wanted(submission, Kind.MODEL).key)
    return artifact if artifact and artifact.state is ArtifactState.READY else None


def _without_a_job(run: Run, session: Session, submission: Submission) -> DamageFound | None:
    artifact = _artifact(session, submission)
    if submission.quantization and submission.quantization.scheme == "none":
        return DamageFound(unmeasured="The model is served as it is.")
    if artifact and artifact.damage:
        return DamageFound(damage=artifact.damage)
    needed = wanted(submission, Kind.MODEL).facts.damage_memory_gb
    if needed > (most := _most_memory_gb(session, run.platform)):
        return DamageFound(
            unmeasured=f"The source model needs {needed:g} GB of memory, and a job can have "
            f"{most:.3g} GB here."
        )
    return None


def _turn_to_measure(run: Run) -> str | None:
    sizing = run.platform.sizing
    with run.editing() as (session, submission):
        artifact = _artifact(session, submission)
        if artifact is None or _without_a_job(run, session, submission):
            return None
        if not artifacts.borrow(artifact, run.holder):
            return "another run, which is measuring the same artifact"
        share = sizing.job(run.stage.name)
        if sizing.budget.unit == MEMORY:
            share = max(share, wanted(submission, Kind.MODEL).facts.damage_memory_gb)
        place = capacity.request(
            session, sizing.budget, run.holder, submission.id, share, for_service=False
        ).position
        held, _ = capacity.held_by_services(session)
        other = capacity.next_to_give_way(session) if held + share > sizing.budget.total else None
        if other:
            logs.append(session, other.id, "its service gives way to a job that is waiting")
    if other:
        remove_service(run.platform, other, only_if=is_idle)
    return f"room to run (place {place} in the queue)" if place else None


def _note(submission: Submission, damage: Damage | None, unmeasured: str | None) -> None:
    if submission.quantization is None:
        raise PlatformError(f"{submission.id} has not been quantized. Redeploy it.")
    changes = {"damage": damage, "unmeasured": unmeasured}
    submission.quantization = submission.quantization.model_copy(update=changes)


def _run_job(run: Run) -> DamageFound:
    settings = run.platform.settings
    with run.editing() as (session, submission):
        _note(submission, None, None)  # so that an old excuse does not cover for a failure
        want, artifact = wanted(submission, Kind.MODEL), _artifact(session, submission)
    if artifact is None or not artifact.prefix:
        raise PlatformError("The model artifact is gone. Redeploy to build it again.")
    job = DamageJob(
        hub_endpoint=settings.hub_endpoint,
        repo=want.repo,
        revision=want.facts.revision,
        store=run.platform.stores[Kind.MODEL].uri(),
        prefix=artifact.prefix,
    )
    try:
        return run_job(
            run,
            job,
            DamageFound,
            settings.deadlines.build_seconds,
            source=want.facts,
            renew=lambda session: artifacts.renew(session, want.key, run.holder),
        )
    except PlatformError as error:
        condemn_damaged(run.platform, submission, error)
        raise


def _measure(run: Run) -> None:
    with run.editing() as (session, submission):
        known = _without_a_job(run, session, submission)
    found = known or _run_job(run)
    with run.editing() as (session, submission):
        _note(submission, found.damage, found.unmeasured)
        if found.damage and (artifact := _artifact(session, submission)):
            artifact.damage = found.damage
    if found.damage:
        run.log(f"{found.damage}{', as measured before' if known else ''}")
    else:
        run.log(f"not measured. {found.unmeasured}")


DAMAGE = Stage("damage", _measure, _turn_to_measure, is_being_evaluated)
