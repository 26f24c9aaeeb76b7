"""How far a running stage is, and where a waiting one joined its queue."""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    op.add_column("stages", sa.Column("progress", sa.JSON))
    op.add_column("reservations", sa.Column("first_place", sa.Integer))
