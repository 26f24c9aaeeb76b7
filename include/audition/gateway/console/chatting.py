"""Changing a saved chat. A message is stored before the models are asked, so a reload finds it."""

import secrets
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, field_validator
from sqlalchemy import ColumnElement, and_, delete, exists, select, update
from sqlalchemy.orm import Session

from audition.arena.replies import storable
from audition.errors import describe
from audition.gateway import chats
from audition.gateway.caller import Caller
from audition.gateway.console.transcript import Transcript, read_transcript, request_for
from audition.gateway.refusals import Refusal, refusal_for
from audition.personas.persona import MAX_PERSONA_TEXT
from audition.registry import saved_chats
from audition.registry.saved_chat_tables import Exchange, SavedChat
from audition.registry.tables import now
from audition.responders import OnText
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.views import PublicPersona

ARENA = "arena"  # the target of a chat in battles. Any other is a submission's id
PAGE_SIZE = 30  # exchanges

_UNANSWERED = and_(Exchange.reply_id.is_(None), Exchange.error.is_(None))


def _as_typed(text: str) -> str:
    """To a model, the CRLF of a form is another token than a line break."""
    return storable(text.replace("\r\n", "\n").replace("\r", "\n"))


Name = Annotated[str, Field(max_length=200), AfterValidator(_as_typed)]
Text = Annotated[str, Field(max_length=MAX_PERSONA_TEXT), AfterValidator(_as_typed)]


class EditedPersona(PublicPersona):
    name: Name = ChatRequest().bot_name
    memory: Text = ""
    prompt: Text = ""
    greeting: Text = ""

    @field_validator("name")
    @classmethod
    def _never_blank(cls, name: str) -> str:
        return name.strip() or ChatRequest().bot_name


class Change(BaseModel):
    version: str = ""  # of the chat that the page shows
    chosen: Name = ""
    persona: EditedPersona = EditedPersona()


class Message(Change):
    message: Text

    @field_validator("message")
    @classmethod
    def _says_something(cls, message: str) -> str:
        if not message.strip():
            raise ValueError("is empty")
        return message


def transcript(caller: Caller, target: str, before: int | None = None) -> Transcript:
    with caller.gateway.registry.read() as session:
        chat = saved_chats.find(session, caller.voter, target)
        return read_transcript(session, chat, PAGE_SIZE, before)


@dataclass(frozen=True)
class Sent:
    """A message that is stored, and that waits for its reply."""

    caller: Caller
    target: str
    request: ChatRequest
    row: ColumnElement[bool]  # its exchange, for as long as that waits

    def is_awaited(self) -> bool:
        with self.caller.gateway.registry.read() as session:
            return bool(session.scalar(select(exists().where(self.row))))

    def answer(self, on_text: OnText) -> None:
        """A battle does not stream: how fast a reply comes, and in what pieces, would name it."""
        caller, share = self.caller, bool(chats.sharing(self.caller))
        try:
            if self.target == ARENA:
                blind = chats.battle(caller, self.request, share=share)
                left, right = blind.left.reply_id, blind.right.reply_id
                self._settle(battle_id=blind.battle_id, reply_id=left, right_reply_id=right)
            else:
                reply = chats.chat(caller, self.target, self.request, share=share, on_text=on_text)
                self._settle(reply_id=reply.reply_id)
        except Exception as error:
            self._settle(error=describe(refusal_for(error)))
            raise

    def _settle(self, **values: str) -> None:
        with self.caller.gateway.registry.write() as session:
            session.connection().execute(update(Exchange).where(self.row).values(values))


def send(caller: Caller, target: str, typed: Message) -> Sent:
    with caller.gateway.registry.write() as session:
        chat, last = _revise(session, caller, target, typed)
        if last.state != "ready":
            raise Refusal(409, "The last message still waits for its reply, or for your vote.")
        if last.failed:
            session.delete(last.failed.exchange)
        if not (last.exchanges or last.has_earlier):
            chat.greeting = Turn(sender=chat.persona.name, message=chat.persona.greeting)
        number, bot_name = chat.revision, chat.persona.name
        session.add(
            Exchange(
                chat_id=chat.id, number=number, at=chat.at, bot_name=bot_name, message=typed.message
            )
        )
    with caller.gateway.registry.read() as session:
        request = request_for(session, chat, typed.message, caller.gateway.settings.gateway)
    row = and_(Exchange.chat_id == chat.id, Exchange.number == number, _UNANSWERED)
    return Sent(caller, target, request, row)


def stop(caller: Caller, target: str) -> None:
    """Give up on the reply that is being written, if one is."""
    theirs = select(SavedChat.id).filter_by(voter=caller.voter, target=target)
    waiting = update(Exchange).where(Exchange.chat_id.in_(theirs), _UNANSWERED)
    with caller.gateway.registry.write() as session:
        session.connection().execute(waiting.values(error="You stopped the reply."))


def restart(caller: Caller, target: str, change: Change) -> None:
    """The replies and votes stay in the registry, as any from the API do."""
    with caller.gateway.registry.write() as session:
        chat, _ = _revise(session, caller, target, change)
        chat.greeting = None
        session.execute(delete(Exchange).filter_by(chat_id=chat.id))


def _revise(
    session: Session, caller: Caller, target: str, change: Change
) -> tuple[SavedChat, Transcript]:
    """The chat at its next revision, and its last exchange."""
    last = read_transcript(session, saved_chats.find(session, caller.voter, target), size=1)
    if change.version != last.version:
        raise Refusal(409, "This chat was changed elsewhere. Look at it as it is now, then go on.")
    id_ = secrets.token_hex(16)
    chat = last.chat or SavedChat(id=id_, voter=caller.voter, target=target, revision=0)
    chat.revision, chat.at, chat.chosen = chat.revision + 1, now(), change.chosen
    chat.persona = PublicPersona(**change.persona.model_dump())
    session.add(chat)
    session.flush()
    return chat, last
