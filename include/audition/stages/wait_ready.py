"""Wait until the service answers."""

from audition.serving.client import PredictorClient
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import recorded
from audition.stages.shared.service import wait_for_service

_ANSWER_SECONDS = 10


@recorded(waits=wait_for_service, sensor=True)
def wait_ready(stage: StageContext) -> None:
    url = stage.platform.services.connect(stage)
    stage.log("the service answers, and has the reward model")
    if engine := PredictorClient(url, _ANSWER_SECONDS).engine():
        stage.log(f"it generates with {engine:.400}")
