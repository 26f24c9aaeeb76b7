"""Build the reward model's artifact."""

from functools import partial

from audition.jobs.tensorize import TensorizeJob
from audition.registry.tables import ArtifactKind
from audition.stages.shared.builds import build, wait_to_build
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import recorded


@recorded(waits=partial(wait_to_build, ArtifactKind.REWARD))
def tensorize(stage: StageContext) -> None:
    build(stage, ArtifactKind.REWARD, TensorizeJob)
