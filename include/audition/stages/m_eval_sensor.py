"""Wait for the M-Eval score, which the evaluation's run measures."""

from functools import partial

from audition.registry.measurements import CHARACTER
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import always, recorded
from audition.stages.shared.scoring import log_score_or_its_absence
from audition.stages.shared.waits import GateScore, wait_for


@recorded(waits=partial(wait_for, wait=GateScore(topic=CHARACTER)), applies=always, sensor=True)
def m_eval_sensor(stage: StageContext) -> None:
    log_score_or_its_absence(stage, CHARACTER)
