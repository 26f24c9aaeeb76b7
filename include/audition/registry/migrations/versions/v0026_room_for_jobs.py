"""How much of the capacity is kept for jobs, as the last sweep saw it."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.add_column("platform_state", sa.Column("kept_for_jobs", sa.Double, nullable=True))
