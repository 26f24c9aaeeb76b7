"""Finding and deleting the chats that the console keeps for people."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, exists, or_, select, tuple_
from sqlalchemy.orm import Session

from audition.registry.saved_chat_tables import Exchange, SavedChat


def find(session: Session, voter: str, target: str) -> SavedChat | None:
    return session.scalar(select(SavedChat).filter_by(voter=voter, target=target))


def has_older_than(session: Session, moment: datetime) -> bool:
    old = (exists().where(table.at < moment) for table in (Exchange, SavedChat))
    return bool(session.scalar(select(or_(*old))))


def delete_older_than(session: Session, moment: datetime, most: int) -> bool:
    """Up to `most` rows of each table. Returns whether more may be left."""
    return _delete(session, Exchange.at < moment, SavedChat.at < moment, most)


def delete_all_of(session: Session, voter: str, most: int) -> bool:
    """Up to `most` rows of each table. Returns whether more may be left."""
    theirs = SavedChat.voter == voter
    return _delete(session, Exchange.chat_id.in_(select(SavedChat.id).where(theirs)), theirs, most)


def _delete(
    session: Session, exchanges: ColumnElement[bool], chats: ColumnElement[bool], most: int
) -> bool:
    key = Exchange.chat_id, Exchange.number
    deletions = (
        delete(Exchange).where(tuple_(*key).in_(select(*key).where(exchanges).limit(most))),
        delete(SavedChat).where(SavedChat.id.in_(select(SavedChat.id).where(chats).limit(most))),
    )
    return any(session.connection().execute(each).rowcount == most for each in deletions)
