"""Claim a service, once there is room for it."""

from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import recorded
from audition.stages.shared.service import wait_for_service_room


@recorded(waits=wait_for_service_room)
def deploy(stage: StageContext) -> None:
    stage.platform.services.claim(stage)
