"""Build the model's artifact, and measure its damage while the Hub token is held."""

from functools import partial

from audition.artifacts.manifest import Manifest
from audition.artifacts.needed import needed
from audition.artifacts.tensor_errors import stored_worst, was_quantized_here
from audition.jobs.quantize import QuantizeJob
from audition.registry import artifacts, competitions, duplicates
from audition.registry.tables import ArtifactKind
from audition.schemas.entry_rules import require_size
from audition.schemas.record import SERVED_AS_IT_IS, Quantization
from audition.stages.damage import measure_damage, wait_to_measure
from audition.stages.shared.builds import Built, build, wait_to_build
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import recorded
from audition.stages.shared.skips import without_weights


def _wait(stage: StageContext) -> None:
    wait_to_build(ArtifactKind.MODEL, stage)
    wait_to_measure(stage)


@recorded(waits=_wait, skip=without_weights)
def quantize(stage: StageContext) -> None:
    submission = stage.submission()
    scheme, is_kept = (
        submission.spec.scheme,
        submission.model and submission.model.served_bits >= 16,
    )
    stage.log("it is stored without quantizing" if is_kept else f"the scheme is {scheme}")
    # `QuantizeJob.run` does the quantizing, in a subprocess or a pod.
    built = build(stage, ArtifactKind.MODEL, partial(QuantizeJob, scheme=scheme))
    _add_to_record(stage, built)
    _check_entry(stage, built.manifest)
    measure_damage(stage)


def _check_entry(stage: StageContext, manifest: Manifest) -> None:
    """What only its built weights can show: a pickle's exact size, and a copy in other files."""
    with stage.editing() as (session, submission):
        if (rules := competitions.rules_for(session, submission)) is None:
            return
        files = manifest.files.items()
        weights = [file.sha256 for name, file in files if name.endswith(".safetensors")]
        duplicates.note_built(session, submission, weights)
        model = needed(submission, ArtifactKind.MODEL).facts
        if model.pickled:
            model = model.model_copy(update={"tied_parameters": manifest.tied_parameters})
            submission.model = model
    require_size(rules, submission.spec.model_repo, model.distinct_parameters)


def _add_to_record(stage: StageContext, built: Built) -> None:
    manifest, reused = built.manifest, built.reused
    worst = stored_worst(stage.platform.stores[ArtifactKind.MODEL], built.prefix)
    with stage.editing() as (session, submission):
        need, earlier = needed(submission, ArtifactKind.MODEL), submission.quantization
        unfinished = earlier and not (earlier.damage or earlier.unmeasured)
        if earlier and (unfinished or stage.this_try.follows_a_clear):
            reused &= earlier.reused  # an earlier try may have built it
        # Preflight could only estimate the parameters of a pickle.
        submission.model = need.facts.model_copy(update={"parameters": manifest.parameters})
        artifact = artifacts.ready(session, need.key)
        submission.quantization = Quantization(
            scheme=manifest.scheme,
            source_bytes=manifest.source_bytes,
            bytes=manifest.bytes,
            reused=reused,
            worst_tensors=worst,
            # If this task was cleared, the evaluation may be about to judge by these.
            damage=artifact.damage if artifact else None,
            unmeasured=None if was_quantized_here(manifest) else SERVED_AS_IT_IS,
        )
