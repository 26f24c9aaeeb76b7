"""The quantize stage: build the model's artifact, and measure it while the Hub token is held."""

from audition.artifacts.tensor_errors import stored_worst
from audition.pipeline.builds import build, turn_to_build, wanted
from audition.pipeline.damage import measure, turn_to_measure
from audition.pipeline.stage import Run, Stage
from audition.registry.tables import ArtifactKind
from audition.schemas.record import Quantization


def _turn(run: Run) -> str | None:
    return turn_to_build(ArtifactKind.MODEL, run) or turn_to_measure(run)


def _quantize(run: Run) -> None:
    manifest, prefix, reused = build(ArtifactKind.MODEL, run)
    worst = stored_worst(run.platform.stores[ArtifactKind.MODEL], prefix)
    with run.editing() as (_, submission):
        earlier = submission.quantization
        if earlier and not (earlier.damage or earlier.unmeasured):
            reused &= earlier.reused  # an earlier try may have built it, and failed to measure it
        # Preflight could only estimate the parameters of a pickle.
        facts = wanted(submission, ArtifactKind.MODEL).facts
        submission.model = facts.model_copy(update={"parameters": manifest.parameters})
        submission.quantization = Quantization(
            scheme=manifest.scheme,
            source_bytes=manifest.source_bytes,
            bytes=manifest.bytes,
            reused=reused,
            worst_tensors=worst,
        )
    measure(run)


QUANTIZE = Stage("quantize", _quantize, _turn)
