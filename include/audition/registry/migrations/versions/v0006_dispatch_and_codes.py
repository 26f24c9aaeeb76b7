"""Whether Airflow has each run, how the run ended, and a code for each failure."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_END_THE_FINISHED = """
UPDATE runs SET outcome = (
    SELECT CASE
        WHEN s.attempt != runs.attempt THEN 'superseded'
        WHEN runs.flow = 'submission' AND s.status = 'pending' THEN NULL
        WHEN runs.flow = 'submission' AND s.status = 'deployed' AND NOT s.admitted THEN NULL
        WHEN runs.flow = 'evaluation' AND s.eval_status = 'pending' THEN NULL
        WHEN runs.flow = 'teardown' AND s.status != 'torndown' THEN NULL
        WHEN s.admitted THEN 'admitted'
        ELSE s.status
    END
    FROM submissions s WHERE s.id = runs.submission_id
)
"""
# Only a stage shows that Airflow had a run. Until now the sweep ran its teardowns by itself, so
# Airflow had none of those. Handing over a run that it does have does no harm.
_NOTE_THE_UNSTARTED = """
UPDATE runs SET dispatch = CASE WHEN outcome IS NULL THEN 'waiting' ELSE 'dropped' END
WHERE id NOT IN (SELECT run FROM stages) OR run_id = submission_id || '__expiry_' || attempt
"""
_GENERAL_CODES = """
UPDATE submissions
SET error_code = CASE fault WHEN 'submitter' THEN 'invalid_input' ELSE 'platform_error' END
WHERE fault IS NOT NULL
"""


def upgrade() -> None:
    op.add_column(
        "runs", sa.Column("dispatch", sa.String(20), nullable=False, server_default="dispatched")
    )
    op.create_index("ix_runs_dispatch", "runs", ["dispatch"])
    op.add_column("runs", sa.Column("outcome", sa.Text))
    for table in ("submissions", "stages"):
        op.add_column(table, sa.Column("error_code", sa.Text))
    for statement in (_END_THE_FINISHED, _NOTE_THE_UNSTARTED, _GENERAL_CODES):
        op.execute(statement)
