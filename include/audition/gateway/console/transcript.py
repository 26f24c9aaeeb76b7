"""Reading a saved chat: as its page shows it, and as the models are sent it."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from sqlalchemy import case, select
from sqlalchemy.orm import Session

from audition.arena import battles
from audition.registry.arena_tables import Battle, Feedback, Reply, Vote
from audition.registry.saved_chat_tables import Exchange, SavedChat
from audition.registry.tables import Submission, now
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.standing import Winner
from audition.schemas.views import Outcome
from audition.settings.gateway import Gateway

_LOST_AFTER = timedelta(minutes=15)  # by then, the gateway that was waiting has stopped

State = Literal["ready", "writing", "voting"]


@dataclass(frozen=True)
class ShownReply:
    id: str
    text: str
    refused: bool
    thumbs_up: bool | None


@dataclass(frozen=True)
class ShownExchange:
    """Until a battle's vote, nothing in it says who replied."""

    exchange: Exchange
    replies: list[ShownReply]
    outcome: Outcome | None = None
    models: list[Submission] = field(default_factory=list)
    failure: str | None = None

    @property
    def state(self) -> State:
        if self.failure or self.outcome:
            return "ready"
        if self.exchange.battle_id:
            return "voting"
        return "ready" if self.replies else "writing"


@dataclass(frozen=True)
class Transcript:
    """One page of a chat, the oldest first."""

    chat: SavedChat | None = None
    exchanges: list[ShownExchange] = field(default_factory=list)
    has_earlier: bool = False
    failed: ShownExchange | None = None  # the last message, which goes back to its writer

    @property
    def version(self) -> str:
        """A page sends this back, to show that it has seen the whole chat."""
        return f"{self.chat.id}:{self.chat.revision}" if self.chat else ""

    @property
    def state(self) -> State:
        return self.exchanges[-1].state if self.exchanges else "ready"


def read_transcript(
    session: Session, chat: SavedChat | None, size: int, before: int | None = None
) -> Transcript:
    """The newest exchanges, or those `before` that number."""
    if chat is None:
        return Transcript()
    newest = select(Exchange).filter_by(chat_id=chat.id).order_by(Exchange.number.desc())
    if before is not None:
        newest = newest.where(Exchange.number < before)
    found = session.scalars(newest.limit(size + 1)).all()
    shown = [_show(session, each) for each in reversed(found[:size])]
    failed = shown.pop() if shown and shown[-1].failure else None
    return Transcript(chat, shown, len(found) > size, failed)


def _show(session: Session, exchange: Exchange) -> ShownExchange:
    if exchange.reply_id is None:
        lost = "The reply was lost." if now() - exchange.at > _LOST_AFTER else None
        return ShownExchange(exchange, [], failure=exchange.error or lost)
    reply = select(Reply.id, Reply.text, Reply.refused, Feedback.thumbs_up).outerjoin(Feedback)
    ids = filter(None, (exchange.reply_id, exchange.right_reply_id))
    replies = [ShownReply(*session.execute(reply.where(Reply.id == id_)).one()) for id_ in ids]
    if exchange.battle_id is None:
        return ShownExchange(exchange, replies)
    battle = session.get_one(Battle, exchange.battle_id)
    winner = session.scalar(select(Vote.winner).filter_by(battle_id=battle.id))
    if winner is None:
        refused = battles.vote_refusal(session, battle)
        return ShownExchange(exchange, replies, failure=str(refused) if refused else None)
    outcome = battles.outcome_of(session, battle, winner)
    models = [session.get_one(Submission, id_) for id_ in (outcome.left, outcome.right)]
    return ShownExchange(exchange, replies, outcome, models)


def request_for(session: Session, chat: SavedChat, message: str, limits: Gateway) -> ChatRequest:
    """The chat with one more message. A battle goes on from its winner, and a tie from the left.

    It has only as many of the newest turns as a request to the API could hold.
    """
    bot = chat.persona.name
    user = "You" if bot == "User" else "User"
    chosen = case((Vote.winner == Winner.RIGHT, Exchange.right_reply_id), else_=Exchange.reply_id)
    answered = (
        select(Exchange.message, Reply.text)
        .select_from(Exchange)
        .outerjoin(Vote, Vote.battle_id == Exchange.battle_id)
        .join(Reply, Reply.id == chosen)
        .where(Exchange.chat_id == chat.id)
        .order_by(Exchange.number.desc())
        .limit(limits.max_history)
    )
    newest_first, room = [(user, message)], limits.max_body_bytes
    with session.execute(answered.execution_options(yield_per=50)) as rows:
        for asked, said in rows:
            if (room := room - len(asked.encode()) - len(said.encode())) < 0:
                break
            newest_first += [(bot, said), (user, asked)]
        else:
            newest_first += [(bot, chat.greeting.message)] if chat.greeting else []
    turns = [Turn(sender=sender, message=text) for sender, text in newest_first if text]
    return ChatRequest(
        memory=chat.persona.memory,
        prompt=chat.persona.prompt,
        bot_name=bot,
        user_name=user,
        chat_history=tuple(reversed(turns[: limits.max_history])),
    )
