"""
### Measure a deployed model at both gates

Every submission starts this. Trigger it with a `submission_id`, or run `audition evaluate`, to
judge a model again: a pass lifts a rejection. A service that has given way is restarted first.
"""

from airflow.sdk import DAG, TriggerRule

from audition import stages
from audition.workflows.endings import always_runs
from audition.workflows.operators import DAG_DEFAULTS, LONG, Stage
from audition.workflows.params import submission_id_params

with DAG(
    "audition_evaluation",
    description="The damage from quantizing, M-Eval and the safety score",
    doc_md=__doc__,
    params=submission_id_params(),
    **DAG_DEFAULTS,
) as dag:
    register = Stage(stages.register)
    damage = Stage(stages.damage, pool="audition_jobs", timeout=LONG)
    m_eval = Stage(stages.m_eval, pool="audition_jobs", timeout=LONG)
    # It reads M-Eval's replies too, but has provocations of its own for when there are none.
    safety = Stage(
        stages.safety, pool="audition_jobs", timeout=LONG, trigger_rule=TriggerRule.ALL_DONE
    )
    verdict = always_runs(Stage(stages.verdict), decides_the_run=True)
    outcomes = [always_runs(Stage(stages.admitted)), always_runs(Stage(stages.rejected))]

    # A submission's run awaits only the two scores, so the last of them follows damage.
    register >> [damage, m_eval] >> safety >> verdict >> outcomes
