"""A stage's waits for its submission's service."""

from audition.stages.shared.context import StageContext
from audition.stages.shared.waits import ServiceRoom, ServiceStart, Waiting, wait_for


def wait_for_service_room(stage: StageContext) -> None:
    if not stage.platform.services.take_room(stage):
        raise Waiting(stage, ServiceRoom())


def wait_for_service(stage: StageContext) -> None:
    """Claim one if there is none, and wait until it answers, dies or runs out of time."""
    wait_for_service_room(stage)
    stage.platform.services.claim(stage)
    wait_for(stage, ServiceStart())
