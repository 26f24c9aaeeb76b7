"""A few of a contestant's battles against the baseline, as far as the reader may see them."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from audition.arena.personal_names import PersonalNames
from audition.arena.shared_chats import open_to
from audition.registry.arena_tables import Reply, Vote
from audition.report.reader import Reader
from audition.schemas.report import Example

_SHOWN = 2
_SEARCHED = 500  # of the newest, for those whose text is kept and may be read
_CHARACTERS = 600


def examples(
    session: Session, submission_id: str, votes: Sequence[int], reader: Reader, *, won: bool
) -> list[Example]:
    """A report is passed around, so even an admin's has no names."""
    other = aliased(Reply)
    battles = select(Vote.battle_id).where(Vote.id.in_(votes[:_SEARCHED]))
    query = (
        select(Reply, other.text)
        .join(other, other.battle_id == Reply.battle_id)
        # Joined to "", so that SQLite finds them by battle, and reads no others of the submission.
        .where(Reply.battle_id.in_(battles), Reply.submission_id + "" == submission_id)
        .where(other.text != Reply.text, open_to(reader.developer))
        .where(~Reply.erased, ~other.erased)
        .order_by(Reply.at.desc())
    )
    found = []
    for reply, theirs in session.execute(query.limit(_SHOWN)):
        names = PersonalNames.in_chat(reply.chat, reply.asked_by)
        message = reply.chat.last_message
        message, own, theirs = (_short(names.hide(text)) for text in (message, reply.text, theirs))
        battle = str(reply.battle_id)
        found.append(
            Example(battle_id=battle, won=won, message=message, reply=own, baseline_reply=theirs)
        )
    return found


def _short(text: str) -> str:
    return text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}…"
