"""The tables of the chats that the console keeps for people. A change here needs a migration."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from audition.registry.arena_tables import Battle, Reply
from audition.registry.tables import Base, Document, now
from audition.schemas.chat import Turn
from audition.schemas.views import PublicPersona


class SavedChat(Base):
    """One person's chat in the arena, or with one submission. Nobody else is shown it."""

    __tablename__ = "saved_chats"
    __table_args__ = (UniqueConstraint("voter", "target"),)

    id: Mapped[str] = mapped_column(primary_key=True)  # random, so an erased one is not mistaken
    voter: Mapped[str]
    target: Mapped[str]  # "arena", or a submission's id
    revision: Mapped[int]  # one more for each message and each new start
    at: Mapped[datetime] = mapped_column(default=now, index=True)  # of its last revision
    chosen: Mapped[str]  # the name of the persona that `persona` was edited from
    persona: Mapped[PublicPersona] = mapped_column(Document(PublicPersona))
    # As it was said, which a later change of persona does not alter.
    greeting: Mapped[Turn | None] = mapped_column(Document(Turn))


class Exchange(Base):
    """A message and what came of it. With no reply and no error, the models are still writing."""

    __tablename__ = "exchanges"

    chat_id: Mapped[str] = mapped_column(ForeignKey(SavedChat.id), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)  # the revision that it made
    at: Mapped[datetime] = mapped_column(default=now, index=True)
    reply_id: Mapped[str | None] = mapped_column(ForeignKey(Reply.id))  # in a battle, the left
    right_reply_id: Mapped[str | None] = mapped_column(ForeignKey(Reply.id))
    battle_id: Mapped[str | None] = mapped_column(ForeignKey(Battle.id))
    error: Mapped[str | None]
    bot_name: Mapped[str]
    message: Mapped[str]
