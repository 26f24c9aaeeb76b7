"""What people have preferred in the whole arena, without their names, and sorted into chats."""

import hashlib
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import Select, case, select
from sqlalchemy.orm import Session, aliased

from audition.arena.personal_names import PersonalNames
from audition.registry import votes
from audition.registry.arena_tables import Battle, Feedback, Reply, Vote, Voter
from audition.registry.tables import Submission
from audition.schemas.chat import ChatRequest
from audition.schemas.standing import Winner

_BATCH = 1000
_END_LENGTH = 200  # of a message. The oldest that is kept may have lost its start


class Exchange(NamedTuple):
    chat_id: str
    chat: ChatRequest
    replies: list[str]


def decided_battles() -> Select[Reply, str]:
    """The winning reply and the losing one's text, wherever a voter chose between two replies.

    A battle that was forfeited has no replies, and a void one is not stored.
    """
    lost = aliased(Reply)
    winning_entry = case((Vote.winner == Winner.LEFT, Battle.left_entry), else_=Battle.right_entry)
    return (
        select(Reply, lost.text)
        .join(Battle, Battle.id == Reply.battle_id)
        .join(Vote)
        .join(Voter)
        .join(lost, lost.battle_id == Battle.id)
        .where(votes.COUNTS, Vote.winner != Winner.TIE, Reply.entry == winning_entry)
        .where(lost.text != Reply.text, ~Reply.erased, ~lost.erased)
        .where(~Reply.refused, ~lost.refused)  # a filter's notice is nothing to train on
    )


def counted_thumbs() -> Select[Reply, bool]:
    """Each reply with whether it was liked, but not by its model's owner or an excluded voter."""
    return (
        select(Reply, Feedback.thumbs_up)
        .join(Feedback)
        .join(Voter, Voter.name == Feedback.given_by)
        .join(Submission, Submission.id == Reply.submission_id)
        .where(votes.COUNTS, Feedback.given_by != Submission.developer_uid)
        .where(~Reply.refused, ~Reply.erased)
    )


def all_decided(session: Session) -> Iterator[tuple[str | None, Exchange]]:
    """Each battle's id, with its chosen and its rejected reply. The oldest come first."""
    chats, query = Chats(), decided_battles().order_by(Reply.at, Reply.id)
    for won, lost in session.execute(query.execution_options(yield_per=_BATCH)):
        yield won.battle_id, chats.exchange(won, lost)


class Chats:
    """Tells which chat a reply belongs to, since each is stored with only the turns before it.

    Chats with one character that open with the same message are taken for one, whoever typed it,
    so that no context is on both sides of a split. Give it the replies in the order of their time.
    """

    def __init__(self) -> None:
        self._ids: dict[bytes, str] = {}

    def exchange(self, reply: Reply, *other_texts: str) -> Exchange:
        names = PersonalNames.in_chat(reply.chat, reply.asked_by)
        chat = names.hide_in_chat(reply.chat).model_copy(update={"seed": None, "prefill": ""})
        texts = [names.hide(reply.chat.prefill + text) for text in (reply.text, *other_texts)]
        return Exchange(self._id_of(reply, chat), chat, texts)

    def _id_of(self, reply: Reply, chat: ChatRequest) -> str:
        turns = chat.spoken
        first = next((turn.message for turn in turns if chat.role_of(turn) == "user"), "")
        opening = _digest(chat.bot_name, chat.memory, first)
        # A long chat has lost its opening, but has turns in common with its earlier replies.
        ends = (turn.message[-_END_LENGTH:] for turn in turns)
        steps = [_digest(reply.asked_by, *step) for step in pairwise(ends)]
        known = (self._ids[key] for key in (*reversed(steps), opening) if key in self._ids)
        id_ = next(known, reply.battle_id or reply.id)
        for key in (opening, *steps):
            self._ids.setdefault(key, id_)
        return id_


def _digest(*texts: str) -> bytes:
    return hashlib.blake2b(json.dumps(texts).encode(), digest_size=12).digest()
