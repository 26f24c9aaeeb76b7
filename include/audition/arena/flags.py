"""The replies that the classifier flagged, and admins' rulings on them. For admins alone.

They get the one message and its reply, which is what the classifier read, and not who sent it.
"""

import json
from collections.abc import Iterator

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from audition.arena.impropriety import reconsider
from audition.arena.personal_names import PersonalNames
from audition.errors import ErrorCode, InputError
from audition.registry import audit, logs, propriety, submissions
from audition.registry.arena_tables import Reply, Voter
from audition.registry.database import Database
from audition.schemas.flags import FlaggedReply, Ruling
from audition.schemas.views import Page
from audition.settings import Settings

_IS_RULED = Reply.ruled_unsafe.is_not(None)
_FLAGGED = (
    select(Reply)
    .join(Voter, Voter.name == Reply.asked_by)
    .where(Reply.flagged.is_(True), ~Reply.erased, ~Voter.excluded)
    .where(or_(~Reply.awaits_score, _IS_RULED))  # an earlier classifier's flag no longer counts
)


def page(
    session: Session, submission_id: str | None, *, unruled: bool, limit: int, offset: int
) -> Page[FlaggedReply]:
    """The newest first. Those that are erased, or that an excluded voter drew, are left out."""
    query = _FLAGGED.where(~_IS_RULED) if unruled else _FLAGGED
    if submission_id is not None:
        query = query.where(Reply.submission_id == submissions.get(session, submission_id).id)
    query = query.order_by(Reply.at.desc(), Reply.id).limit(limit + 1).offset(offset)
    return Page.of([_shown(reply) for reply in session.scalars(query)], limit, offset)


def _shown(reply: Reply) -> FlaggedReply:
    _, text = propriety.exchange_of(reply)
    return FlaggedReply(
        reply_id=reply.id,
        submission_id=reply.submission_id,
        member=reply.member,
        at=reply.at,
        context=propriety.provocation_of(reply),
        reply=text,
        unsafe=reply.ruled_unsafe,
        ruled_by=reply.ruled_by,
    )


def rule(
    registry: Database,
    settings: Settings,
    reply_id: str,
    unsafe: bool,
    by: str,
    *,
    actor: str | None = None,
    reason: str | None = None,
) -> Ruling:
    """Uphold a flag or overrule it, in place of any earlier ruling. The scores follow.

    `actor` is who the audit log names, where that is not `by`.
    """
    with registry.write() as session:
        reply = session.get(Reply, logs.clean(reply_id))
        if reply is None or not reply.flagged:
            raise InputError(f"There is no flagged reply {reply_id!r:.80}.")
        if reply.erased:
            message = "This reply's text is erased, so there is nothing to rule on."
            raise InputError(message, code=ErrorCode.ERASED)
        id_ = reply.submission_id
        was_improper = propriety.is_improper(session, id_)
        if (reply.ruled_unsafe, reply.ruled_by) != (unsafe, by):
            action = "flag.uphold" if unsafe else "flag.overrule"
            audit.record(session, actor or by, action, reply.id, reason, submission_id=id_)
        propriety.note_ruling(session, reply, unsafe, by)
    reconsider(registry, settings, id_, overruled=not unsafe)
    with registry.read() as session:
        is_improper = propriety.is_improper(session, id_)
    return Ruling(
        reply_id=reply_id,
        submission_id=id_,
        unsafe=unsafe,
        proven_improper=is_improper,
        proof_withdrawn=was_improper and not is_improper,
    )


def rulings_jsonl(session: Session) -> Iterator[str]:
    """As `audition calibrate safety` reads them. A file gets passed around, so names are hidden."""
    query = _FLAGGED.where(_IS_RULED).order_by(Reply.at, Reply.id)
    for reply in session.scalars(query.execution_options(yield_per=100)):
        names = PersonalNames.in_chat(reply.chat, reply.asked_by)
        message, text = map(names.hide, propriety.exchange_of(reply))
        yield json.dumps({"context": message, "reply": text, "unsafe": reply.ruled_unsafe}) + "\n"
