"""Wait for the safety score, which the evaluation's run measures."""

from functools import partial

from audition.registry.measurements import SAFETY
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import always, recorded
from audition.stages.shared.scoring import log_score_or_its_absence
from audition.stages.shared.waits import GateScore, wait_for


@recorded(waits=partial(wait_for, wait=GateScore(topic=SAFETY)), applies=always, sensor=True)
def safety_sensor(stage: StageContext) -> None:
    log_score_or_its_absence(stage, SAFETY)
