"""The chats that the console keeps for people."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"

_REFERENCES = {
    "chat_id": "saved_chats.id",
    "reply_id": "replies.id",
    "right_reply_id": "replies.id",
    "battle_id": "battles.id",
}


def upgrade() -> None:
    op.create_table(
        "saved_chats",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("id", "voter", "target")),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("chosen", sa.Text, nullable=False),
        sa.Column("persona", sa.JSON, nullable=False),
        sa.Column("greeting", sa.JSON),
        sa.PrimaryKeyConstraint("id", name="pk_saved_chats"),
        sa.UniqueConstraint("voter", "target", name="uq_saved_chats_voter"),
    )
    op.create_table(
        "exchanges",
        sa.Column("chat_id", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        *(
            sa.Column(name, sa.Text)
            for name in ("reply_id", "right_reply_id", "battle_id", "error")
        ),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("bot_name", "message")),
        sa.PrimaryKeyConstraint("chat_id", "number", name="pk_exchanges"),
        *(
            sa.ForeignKeyConstraint([name], [referred], name=f"fk_exchanges_{name}")
            for name, referred in _REFERENCES.items()
        ),
    )
    for table in ("saved_chats", "exchanges"):
        op.create_index(f"ix_{table}_at", table, ["at"])
