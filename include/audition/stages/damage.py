"""Compare the artifact with its source, once however many submissions use it.

`quantize` does that. This stage tries for an artifact that still has no figure.
"""

from audition.artifacts.needed import ArtifactGone, intact, needed
from audition.artifacts.tensor_errors import was_quantized_here
from audition.errors import ErrorCode, PlatformError
from audition.jobs.damage import DamageFound, DamageJob
from audition.registry import artifacts, runs
from audition.registry.tables import ArtifactKind, Submission
from audition.schemas.flow import Flow
from audition.schemas.record import SERVED_AS_IT_IS
from audition.stages.shared.builds import run_artifact_job
from audition.stages.shared.context import StageContext
from audition.stages.shared.jobs import wait_for_job_room
from audition.stages.shared.recorded import recorded, while_being_evaluated
from audition.stages.shared.skips import without_weights
from audition.stages.shared.waits import FreeArtifact, Waiting, wait_for

_JOB = "damage"  # in either stage, so that it never takes the quantizer's GPU


def wait_to_measure(stage: StageContext) -> None:
    key = needed(stage.submission(), ArtifactKind.MODEL).key
    with stage.platform.registry.read() as session:
        is_built = artifacts.ready(session, key) is not None
    if not is_built or _without_a_job(stage):
        return
    wait_for(stage, FreeArtifact(key=key))
    wait_for_job_room(stage, _JOB)
    with stage.editing() as (session, _):
        artifact = artifacts.ready(session, key)
        taken = artifact and not artifacts.lease_to_measure(artifact, stage.holder)
    if taken:
        raise Waiting(stage, FreeArtifact(key=key))


@recorded(waits=wait_to_measure, applies=while_being_evaluated, skip=without_weights)
def damage(stage: StageContext) -> None:
    measure_damage(stage)


def measure_damage(stage: StageContext) -> None:
    known = _without_a_job(stage)
    found = known or _run_job(stage)
    with stage.editing() as (session, submission):
        _note(submission, found)
        artifact = artifacts.ready(session, needed(submission, ArtifactKind.MODEL).key)
        if found.damage and artifact:
            artifact.damage = found.damage
    if found.damage:
        text = found.damage.text(stage.platform.settings.gates.max_kl)
        stage.log(f"{text}{', as measured before' if known else ''}")
    else:
        stage.log(f"not measured. {found.unmeasured}")


def _without_a_job(stage: StageContext) -> DamageFound | None:
    submission, platform = stage.submission(), stage.platform
    need = needed(submission, ArtifactKind.MODEL)
    artifact, manifest = intact(platform.registry, platform.stores, need) or (None, None)
    if manifest and not was_quantized_here(manifest):
        return DamageFound(unmeasured=SERVED_AS_IT_IS)
    if artifact and artifact.damage:
        return DamageFound(damage=artifact.damage)
    if (built := submission.quantization) is None or stage.run.flow is not Flow.EVALUATION:
        return None
    # The attempt's own evaluation would only repeat the quantize stage's try, less the token.
    just_tried = stage.run.run_id == runs.attempt_run_id(submission)
    if not built.lacks_damage or (built.unmeasured and just_tried):
        return DamageFound(damage=built.damage, unmeasured=built.unmeasured)
    return None


def _run_job(stage: StageContext) -> DamageFound:
    with stage.editing() as (session, submission):
        _note(submission, DamageFound())  # so that a failure is not put down to an earlier cause
        need = needed(submission, ArtifactKind.MODEL)
        artifact = artifacts.ready(session, need.key)
    if artifact is None or not artifact.prefix:
        raise ArtifactGone("The model artifact is gone. Redeploy to build it again.")
    try:
        return run_artifact_job(stage, need, artifact.prefix, DamageJob, DamageFound, _JOB)
    except PlatformError as error:
        if error.code == ErrorCode.ARTIFACT_CORRUPT:
            with stage.platform.registry.write() as session:
                artifacts.mark_corrupt(session, need.key, artifact.prefix)
        raise


def _note(submission: Submission, found: DamageFound) -> None:
    if submission.quantization is None:
        raise ArtifactGone(f"{submission.id} has not been quantized. Redeploy it.")
    submission.quantization = submission.quantization.model_copy(update=dict(found))
