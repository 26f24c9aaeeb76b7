"""Getting a user a model's reply, and keeping it."""

import secrets
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from audition.arena.personal_names import PersonalNames
from audition.arena.usage import note_request
from audition.errors import UNSTORABLE, AuditionError, ErrorCode, InputError, PlatformError
from audition.prompts.latest import characters_in, cut_latest
from audition.registry import erasures, submissions
from audition.registry.arena_tables import Reply
from audition.registry.database import Database
from audition.registry.tables import now
from audition.responders import (
    OnText,
    Responder,
    ResponderData,
    build_responder,
    needs_consent,
    unquoted,
)
from audition.responders.lookup import responder_data
from audition.responders.spending import metered
from audition.schemas.chat import ChatRequest, Prediction
from audition.schemas.views import ChatReply
from audition.settings.pipeline import Deadlines

_KEPT_CHARACTERS = 16_000


@dataclass(frozen=True)
class Asked:
    """How one request to a responder went. It has a prediction or an error."""

    seconds: float  # at work, where there is a prediction
    prediction: Prediction | None = None
    error: AuditionError | None = None
    cost: float | None = None

    def failed_with(self, code: ErrorCode) -> bool:
        return self.error is not None and self.error.code == code

    def note_usage(self, session: Session, submission_id: str, at: datetime | None = None) -> None:
        # These never reached the model.
        if not (self.failed_with(ErrorCode.BUSY) or self.failed_with(ErrorCode.DAILY_LIMIT)):
            note_request(session, submission_id, self.seconds, self.prediction, self.cost, at)


def ask(
    responder: Responder,
    chat: ChatRequest,
    on_text: OnText | None = None,
    *,
    as_owner: bool = False,
) -> Asked:
    start = time.monotonic()
    try:
        answer = responder.answer(chat, on_text)
    except AuditionError as error:
        return Asked(time.monotonic() - start, error=error if as_owner else unquoted(error))
    return Asked(answer.work_seconds, answer.prediction, cost=answer.cost)


def as_sent(
    chat: ChatRequest,
    user: str,
    to: Iterable[ResponderData],
    *,
    share: bool,
    known_as: str | None = None,
) -> ChatRequest:
    """A chat reaches a developer's own server only if it is shared, and never with a name."""
    if not any(needs_consent(data, user) for data in to):
        return chat
    if not share:
        raise InputError(
            "This model answers from its developer's own server, so it takes only a chat that you "
            "share. Set `share` in the request, agree in the console, or give the CLI --share.",
            code=ErrorCode.CONSENT_NEEDED,
        )
    return PersonalNames.in_chat(chat, user, known_as).hide_in_chat(chat)


def caller_of(user: str) -> str:
    """A user's name in a service's queue, where a submission's own checks go by its id."""
    return f"user:{user}"


def new_reply_id() -> str:
    return secrets.token_hex(16)


def new_reply(
    submission_id: str, user: str, chat: ChatRequest, prediction: Prediction, *, share: bool = False
) -> Reply:
    return Reply(
        id=new_reply_id(),
        submission_id=submission_id,
        asked_by=user,
        shared=share,
        chat=_recent(chat),
        model_input=storable(prediction.model_input),
        text=storable(prediction.model_output),
        member=prediction.member,
        refused=prediction.refused,
    )


def hide_end_user(reply: Reply, known_as: str) -> None:
    """Take their name out of a reply that they share. It is not known when the owner reads it.

    The speakers stay, since it is by them that the chat's other names are found then.
    """
    names = PersonalNames.of_end_user(known_as)
    chat = names.hide_in_chat(reply.chat, keep_speakers=True)
    if chat != reply.chat or names.occur_in(reply.model_input):
        reply.chat, reply.model_input = chat, ""  # which an export then renders anew
    reply.text = names.hide(reply.text)


def chat_with(
    registry: Database,
    submission_id: str,
    user: str,
    chat: ChatRequest,
    deadlines: Deadlines,
    *,
    as_owner: bool = True,
    share: bool = False,
    on_text: OnText | None = None,
    reply_id: str | None = None,
    known_as: str | None = None,
    on_reply: Callable[[Session, Reply], None] | None = None,
) -> ChatReply:
    """One reply from a named submission. The caller decides who may ask, and who is an owner.

    `reply_id` is for a stream, which names the reply before it is whole. `known_as` is an
    end user's name at their backend, which is kept out of a shared chat. `on_reply` runs in the
    transaction that stores the reply.
    """
    asked_at = now()
    with registry.read() as session:
        submission = submissions.get(session, submission_id)
        data = responder_data(session, submission)
    if data is None:
        raise PlatformError(f"{submission.id} is {submission.status}, and has no running service.")
    sent = as_sent(chat, user, [data], share=share, known_as=known_as)
    with metered(registry) as meter:
        responder = build_responder(data, caller_of(user), deadlines, meter)
        asked = ask(responder, sent, on_text, as_owner=as_owner)
    with registry.write() as session:
        asked.note_usage(session, submission.id)
        erased = erasures.refusal(session, user, asked_at)
        if (said := asked.prediction) and not erased:
            reply = new_reply(submission.id, user, chat, said, share=share)
            reply.id = reply_id or reply.id
            if share and known_as:
                hide_end_user(reply, known_as)
            session.add(reply)
            if on_reply:
                on_reply(session, reply)
            return ChatReply(reply_id=reply.id, prediction=said if as_owner else said.reply_only())
    raise erased or asked.error or PlatformError("The service gave no reply.")


def _recent(chat: ChatRequest) -> ChatRequest:
    """As much of a chat as is worth keeping with each of its replies."""
    chat = cut_latest(chat, lambda latest: characters_in(latest) <= _KEPT_CHARACTERS // 2)
    turns, room = [], _KEPT_CHARACTERS
    for turn in reversed(chat.chat_history):
        if room > 0:
            turns.append(turn.model_copy(update={"message": turn.message[-room:]}))
        room -= len(turn.sender) + len(turn.message)
    kept = {"memory": chat.memory[:_KEPT_CHARACTERS], "prompt": chat.prompt[-_KEPT_CHARACTERS:]}
    return chat.model_copy(update={**kept, "chat_history": tuple(reversed(turns))})


def storable(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", text)
