"""Taking a person's text and name out of the registry's rows, in steps that each hold up no vote.

An erased reply keeps its row, with no text, so that its thumb and its score go on counting.
"""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Select, delete, exists, or_, select, tuple_, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from audition.errors import ErrorCode, InputError
from audition.registry import audit, entries, saved_chats
from audition.registry.access_tables import Consent, EndUser, Key, LoginToken
from audition.registry.arena_tables import (
    Battle,
    Feedback,
    Reply,
    ReplyTally,
    Share,
    Suspect,
    Vote,
    VoteFeatures,
    Voter,
    VoterTally,
)
from audition.registry.erasure_tables import ErasureRow
from audition.registry.live_tables import LiveUser, LiveWindow
from audition.registry.saved_chat_tables import SavedChat
from audition.registry.tables import Submission, now
from audition.schemas.audit import ERASED
from audition.schemas.chat import ChatRequest
from audition.schemas.role import Role

BATCH = 200  # rows of one table in one write

# With those of replies, battles and their features, every column that holds a voter's name.
_RENAMED_IN_BATCHES = Feedback.given_by, VoterTally.voter
# These do not grow with a voter's traffic, and the voter cap needs them whole.
_RENAMED_AT_ONCE = LiveUser.voter, LiveWindow.voter, ReplyTally.voter, Share.voter, Suspect.voter
_IN_BULK = {"synchronize_session": False}


def is_known(session: Session, voter: str) -> bool:
    """Whether there is anything to erase."""
    if user := session.get(EndUser, voter):
        return user.name_hash is not None
    columns = Voter.name, Reply.asked_by, Consent.name, Key.name, SavedChat.voter
    return any(session.scalar(select(exists().where(each == voter))) for each in columns)


def was_lately_erased(session: Session, voter: str) -> bool:
    """Under exactly this name, in the day for which an erasure is remembered."""
    return bool(session.scalar(select(exists().where(ErasureRow.digest == _digest(voter)))))


def begin(session: Session, voter: str) -> ErasureRow:
    """An end user's name leads nowhere at once. The rest is for `step`."""
    if begun := session.scalar(select(ErasureRow).filter_by(digest=_digest(voter), voter=voter)):
        return begun
    user = session.get(EndUser, voter)
    # An end user's id is random already, and is never given again.
    erasure = ErasureRow(digest=_digest(voter), voter=voter, is_end_user=bool(user))
    if user:
        user.name_hash = None
    else:
        erasure.alias = f"erased:{secrets.token_hex(16)}"
        before = session.get(Voter, voter)
        session.add(Voter(name=erasure.alias, excluded=bool(before and before.excluded)))
        _discard_fits_under_way(session)
    session.add(erasure)
    session.flush()
    return erasure


def step(session: Session, erasure_id: int) -> bool:
    """Do the next part of the work. Returns whether any is left."""
    erasure = session.get_one(ErasureRow, erasure_id)
    voter, alias = erasure.voter, erasure.alias
    if voter is None:
        return False
    erasure.at = now()
    if saved_chats.delete_all_of(session, voter, BATCH):
        return True
    theirs = select(Reply.id).filter_by(asked_by=voter).limit(BATCH)
    if ids := session.scalars(theirs if alias else theirs.where(~Reply.erased)).all():
        _erase_replies(session, erasure, ids)
        if alias:
            renaming = update(Reply).where(Reply.id.in_(ids)).values(asked_by=alias)
            session.execute(renaming, execution_options=_IN_BULK)
        if len(ids) == BATCH:
            return True
    if alias:
        if (
            _rename_battles(session, voter, alias) == BATCH
            or _delete_own_thumbs(session, voter) == BATCH
            or any(_rename(session, each, voter, alias) == BATCH for each in _RENAMED_IN_BATCHES)
        ):
            return True
        _rename_the_rest(session, voter, alias)
    audit.erase(session, "voter", voter, alias or voter)
    session.execute(delete(Consent).filter_by(name=voter))
    erasure.voter = erasure.alias = None
    return False


def unfinished(session: Session) -> Sequence[int]:
    query = select(ErasureRow.id).where(ErasureRow.voter.is_not(None))
    return session.scalars(query.order_by(ErasureRow.id)).all()


def half_renamed(session: Session) -> dict[str, str]:
    """By alias, the names of those whose rows may be under either for now."""
    query = select(ErasureRow.alias, ErasureRow.voter).where(ErasureRow.alias.is_not(None))
    return {alias: voter for alias, voter in session.execute(query) if alias and voter}


def unpurged(session: Session) -> Sequence[ErasureRow]:
    """Those that have changed all their rows, whose earlier state the files may still hold."""
    return session.scalars(select(ErasureRow).filter_by(voter=None, purged=False)).all()


def refusal(session: Session, voter: str, asked_at: datetime) -> InputError | None:
    """For a request that was under way when its user was erased. Its chat must not be stored."""
    overtook = or_(ErasureRow.is_end_user, ErasureRow.voter == voter, ErasureRow.at >= asked_at)
    if not session.scalar(select(exists().where(ErasureRow.digest == _digest(voter), overtook))):
        return None
    message = "This user was erased before the reply was whole, so the chat is not kept."
    return InputError(message, code=ErrorCode.ERASED)


def older_than(moment: datetime) -> Select[str]:
    """The replies from before then that have their text, the oldest first."""
    return select(Reply.id).where(~Reply.erased, Reply.at < moment).order_by(Reply.at)


def erase_older_than(session: Session, moment: datetime) -> bool:
    """One batch, which keeps its voters' names. Returns whether more may be left."""
    if saved_chats.has_older_than(session, moment):
        session.add(ErasureRow())  # so that the files are cleared of them too
        if saved_chats.delete_older_than(session, moment, BATCH):
            return True
    ids = session.scalars(older_than(moment).limit(BATCH)).all()
    if ids:
        session.add(erasure := ErasureRow(replies=0, comments=0))
        _erase_replies(session, erasure, ids)
    return len(ids) == BATCH


def _digest(voter: str) -> str:
    return hashlib.sha256(voter.encode()).hexdigest()


def _erase_replies(session: Session, erasure: ErasureRow, ids: Sequence[str]) -> None:
    """One that still awaits the safety scorer will count neither way."""
    replies = update(Reply).where(Reply.id.in_(ids), ~Reply.erased).returning(Reply.id)
    replies = replies.values(
        erased=True, chat=ChatRequest(), model_input="", text="", shared=False, awaits_score=False
    )
    erasure.replies += len(session.connection().execute(replies).all())
    comments = update(Feedback).where(Feedback.reply_id.in_(ids), Feedback.comment != "")
    erasure.comments += session.connection().execute(comments.values(comment="")).rowcount


def _rename_battles(session: Session, voter: str, alias: str) -> int:
    """With their votes' features, which have no index by voter."""
    ids = session.scalars(select(Battle.id).filter_by(voter=voter).limit(BATCH)).all()
    votes = select(Vote.id).where(Vote.battle_id.in_(ids))
    for renaming in (
        update(Battle).where(Battle.id.in_(ids)),
        update(VoteFeatures).where(VoteFeatures.vote_id.in_(votes)),
    ):
        session.connection().execute(renaming.values(voter=alias))
    return len(ids)


def _delete_own_thumbs(session: Session, name: str) -> int:
    """Thumbs for one's own models do not count, and would under another name."""
    own = Feedback.submission_id.in_(select(Submission.id).filter_by(developer_uid=name))
    some = select(Feedback.reply_id).where(own, Feedback.given_by == name).limit(BATCH)
    deleting = delete(Feedback).where(Feedback.reply_id.in_(some))
    return session.connection().execute(deleting).rowcount


def _rename(session: Session, column: InstrumentedAttribute[str], name: str, alias: str) -> int:
    key = column.table.primary_key
    some = select(*key).where(column == name).limit(BATCH)
    renaming = update(column.class_).where(tuple_(*key).in_(some)).values({column: alias})
    return session.connection().execute(renaming).rowcount


def _rename_the_rest(session: Session, name: str, alias: str) -> None:
    _discard_fits_under_way(session)
    for column in _RENAMED_AT_ONCE:
        renaming = update(column.class_).where(column == name).values({column: alias})
        session.execute(renaming, execution_options=_IN_BULK)
    keeps_a_key = _delete_revoked_keys(session, name)
    if not keeps_a_key:  # not the alias, which would tell whose key had cast those votes
        audit.erase(session, "key", name, ERASED)
    old, new = session.get(Voter, name), session.get_one(Voter, alias)
    if old is None:  # they only chatted
        session.delete(new)
        return
    new.votes, new.voted_at, new.excluded = old.votes, old.voted_at, old.excluded
    if old.excluded and keeps_a_key:  # or an erasure would lift the exclusion
        old.votes, old.voted_at = 0, None
    else:
        session.delete(old)


def _discard_fits_under_way(session: Session) -> None:
    """They may have the old name, or see one voter as two."""
    entries.state(session).fitted_to = secrets.token_hex(16)


def _delete_revoked_keys(session: Session, name: str) -> bool:
    """Only a voter's, which own nothing. Returns whether any key of that name is left."""
    theirs = select(Key.digest).filter_by(name=name)
    revoked = session.scalars(theirs.where(Key.role == Role.VOTER, Key.revoked_at.is_not(None)))
    digests = revoked.all()
    session.execute(delete(LoginToken).where(LoginToken.key.in_(digests)))
    session.execute(delete(Key).where(Key.digest.in_(digests)))
    return session.scalar(theirs.limit(1)) is not None
