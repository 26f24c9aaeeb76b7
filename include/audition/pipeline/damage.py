"""Comparing an artifact with its source, once however many submissions use it.

The quantize stage does that. The damage stage tries for an artifact that still has no figure.
"""

from audition.artifacts.tensor_errors import was_quantized_here
from audition.errors import ErrorCode, PlatformError
from audition.pipeline.builds import token_for_job, wanted, whole
from audition.pipeline.evaluation import is_being_evaluated
from audition.pipeline.jobs import room_for_job, run_job
from audition.pipeline.messages import DamageFound, DamageJob
from audition.pipeline.stage import Run, Stage
from audition.registry import artifacts, runs
from audition.registry.tables import ArtifactKind, Submission
from audition.schemas.record import SERVED_AS_IT_IS, Damage

_JOB = "damage"  # in either stage, so that it never takes the quantizer's GPU


def _without_a_job(run: Run) -> DamageFound | None:
    submission = run.submission()
    artifact, manifest = whole(run.platform, wanted(submission, ArtifactKind.MODEL)) or (None, None)
    if manifest and not was_quantized_here(manifest):
        return DamageFound(unmeasured=SERVED_AS_IT_IS)
    if artifact and artifact.damage:
        return DamageFound(damage=artifact.damage)
    if (built := submission.quantization) is None or run.stage is not DAMAGE:
        return None
    # The attempt's own evaluation would only repeat the quantize stage's try, less the token.
    just_tried = run.binding.run_id == runs.attempt_run_id(submission)
    if not built.lacks_damage or (built.unmeasured and just_tried):
        return DamageFound(damage=built.damage, unmeasured=built.unmeasured)
    return None


def turn_to_measure(run: Run) -> str | None:
    if _without_a_job(run):
        return None
    with run.editing() as (session, submission):
        artifact = artifacts.ready(session, wanted(submission, ArtifactKind.MODEL).key)
        if artifact is None:
            return None
        if not artifacts.lease_to_measure(artifact, run.holder):
            return "another run, which is measuring the same artifact"
    return room_for_job(run, _JOB)


def _note(submission: Submission, damage: Damage | None, unmeasured: str | None) -> None:
    if submission.quantization is None:
        raise PlatformError(f"{submission.id} has not been quantized. Redeploy it.")
    changes = {"damage": damage, "unmeasured": unmeasured}
    submission.quantization = submission.quantization.model_copy(update=changes)


def _run_job(run: Run) -> DamageFound:
    settings = run.platform.settings
    with run.editing() as (session, submission):
        _note(submission, None, None)  # so that a failure is not put down to an earlier cause
        want = wanted(submission, ArtifactKind.MODEL)
        artifact = artifacts.ready(session, want.key)
    if artifact is None or not artifact.prefix:
        raise PlatformError("The model artifact is gone. Redeploy to build it again.")
    job = DamageJob(
        hub_endpoint=settings.hub_endpoint,
        repo=want.repo,
        revision=want.facts.revision,
        store=run.platform.stores[ArtifactKind.MODEL].uri(),
        prefix=artifact.prefix,
    )
    try:
        return run_job(
            run,
            job,
            DamageFound,
            settings.deadlines.build_seconds,
            name=_JOB,
            source=want.facts,
            environment=token_for_job(run),
            renew=lambda session: artifacts.renew(session, want.key, run.holder),
        )
    except PlatformError as error:
        if error.code == ErrorCode.ARTIFACT_CORRUPT:
            with run.platform.registry.write() as session:
                artifacts.mark_corrupt(session, want.key, artifact.prefix)
        raise


def measure(run: Run) -> None:
    known = _without_a_job(run)
    found = known or _run_job(run)
    with run.editing() as (session, submission):
        _note(submission, found.damage, found.unmeasured)
        artifact = artifacts.ready(session, wanted(submission, ArtifactKind.MODEL).key)
        if found.damage and artifact:
            artifact.damage = found.damage
    if found.damage:
        run.log(f"{found.damage}{', as measured before' if known else ''}")
    else:
        run.log(f"not measured. {found.unmeasured}")


DAMAGE = Stage("damage", measure, turn_to_measure, is_being_evaluated)
