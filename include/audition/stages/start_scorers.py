"""Hand the evaluation's run, which `mark_deployed` asked for, to Airflow."""

from audition.registry import runs
from audition.schemas.flow import Flow
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import always, recorded
from audition.stages.shared.waits import EvaluationStart, wait_for


def _dispatch(stage: StageContext) -> None:
    stage.platform.dispatcher.dispatch_waiting(stage.run.submission_id)
    wait_for(stage, EvaluationStart())


@recorded(waits=_dispatch, applies=always, sensor=True)
def start_scorers(stage: StageContext) -> None:
    submission = stage.submission()
    with stage.platform.registry.read() as session:
        evaluation = runs.current(session, Flow.EVALUATION, submission)
    if evaluation:
        stage.log(f"Airflow has the run {evaluation.run_id} of {Flow.EVALUATION.dag_id}")
