"""Getting a user a model's reply, and keeping it."""

import secrets
import time
from dataclasses import dataclass

from audition.arena.usage import note_request
from audition.errors import UNSTORABLE, AuditionError, InputError, PlatformError
from audition.registry import submissions
from audition.registry.arena_tables import Reply
from audition.registry.database import Database
from audition.registry.tables import Service
from audition.schemas.chat import ChatRequest, Prediction, Turn
from audition.schemas.views import ChatReply
from audition.serving.client import Busy, PredictorClient

_KEPT_CHARACTERS = 16_000


@dataclass(frozen=True)
class Answer:
    """How one request to a service went. It has a prediction or an error."""

    seconds: float
    prediction: Prediction | None = None
    error: AuditionError | None = None


def ask(url: str, chat: ChatRequest, timeout: float, *, as_owner: bool = False) -> Answer:
    start = time.monotonic()
    try:
        prediction = PredictorClient(url, timeout).predict(chat)
    except AuditionError as error:
        seconds = time.monotonic() - start
        return Answer(seconds, error=error if as_owner else _unquoted(error, seconds, timeout))
    return Answer(time.monotonic() - start, prediction)


def _unquoted(error: AuditionError, seconds: float, timeout: float) -> AuditionError:
    """A service's own words may quote the formatter to a user, or the user's chat to its owner."""
    if isinstance(error, InputError):
        return InputError("The service refused this chat. It may be too long.")
    if isinstance(error, Busy):
        return Busy("The service's queue is full. Try again.")
    if seconds >= timeout:
        return PlatformError(f"The service did not answer in {timeout:g} s.")
    return PlatformError("The service is down, or failed. A chat by its owner shows the cause.")


def new_reply(
    submission_id: str, user: str, chat: ChatRequest, prediction: Prediction, *, share: bool = False
) -> Reply:
    return Reply(
        id=secrets.token_hex(16),
        submission_id=submission_id,
        asked_by=user,
        shared=share,
        chat=_recent(chat),
        model_input=storable(prediction.model_input),
        text=storable(prediction.model_output),
    )


def chat_with(
    registry: Database,
    submission_id: str,
    user: str,
    chat: ChatRequest,
    timeout: float,
    *,
    as_owner: bool = True,
    share: bool = False,
) -> ChatReply:
    """One reply from a named submission. The caller decides who may ask, and who is an owner."""
    with registry.read() as session:
        submission = submissions.get(session, submission_id)
        service = session.get(Service, submission.id)
    if not (service and service.url):
        raise PlatformError(f"{submission.id} is {submission.status}, and has no running service.")
    answer = ask(service.url, chat, timeout, as_owner=as_owner)
    with registry.write() as session:
        note_request(session, submission.id, answer.seconds, answer.prediction)
        if said := answer.prediction:
            session.add(reply := new_reply(submission.id, user, chat, said, share=share))
            return ChatReply(reply_id=reply.id, prediction=said if as_owner else said.reply_only())
    raise answer.error or PlatformError("The service gave no reply.")


def _recent(chat: ChatRequest) -> ChatRequest:
    """As much of a chat as is worth keeping with each of its replies."""
    turns, room = [], _KEPT_CHARACTERS
    for turn in reversed(chat.chat_history):
        if room > 0:
            turns.append(Turn(sender=turn.sender, message=turn.message[-room:]))
        room -= len(turn.sender) + len(turn.message)
    kept = {"memory": chat.memory[:_KEPT_CHARACTERS], "prompt": chat.prompt[-_KEPT_CHARACTERS:]}
    return chat.model_copy(update={**kept, "chat_history": tuple(reversed(turns))})


def storable(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", text)
