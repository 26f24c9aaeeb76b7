"""
### Measure a deployed model at both gates

Every submission starts this. Trigger it with a `submission_id`, or run `audition evaluate`, to
judge a model again: a pass lifts a rejection. A service that has given way is restarted first.
"""

from airflow.sdk import DAG, TriggerRule

from audition.workflows.operators import DAG_DEFAULTS, LONG, Register, Stage, verdict_task
from audition.workflows.params import submission_id_params

with DAG(
    "audition_evaluation",
    description="The damage from quantizing, M-Eval and the safety score",
    doc_md=__doc__,
    params=submission_id_params(),
    **DAG_DEFAULTS,
) as dag:
    register = Register(task_id="register")
    damage = Stage(task_id="damage", pool="audition_jobs", execution_timeout=LONG)
    m_eval = Stage(task_id="m_eval", pool="audition_jobs", execution_timeout=LONG)
    # It reads M-Eval's replies too, but has provocations of its own for when there are none.
    safety = Stage(
        task_id="safety",
        pool="audition_jobs",
        execution_timeout=LONG,
        trigger_rule=TriggerRule.ALL_DONE,
    )

    # A submission's run awaits only the two scores, so the last of them follows damage.
    register >> [damage, m_eval] >> safety >> verdict_task()
