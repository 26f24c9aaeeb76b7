"""What every key may do: chat, battle, vote and read the leaderboard."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import lru_cache

from sqlalchemy import select
from sqlalchemy.orm import Session, load_only

from audition.arena import battles, replies, shared_chats, thumbs
from audition.arena.live_chat import live_chat
from audition.errors import InputError
from audition.gateway.caller import Caller
from audition.gateway.refusals import Refusal
from audition.personas.library import available_personas
from audition.registry import blends, service_claims
from audition.registry.tables import Submission
from audition.responders import OnText
from audition.responders.lookup import has_responder
from audition.schemas.chat import ChatRequest
from audition.schemas.live import ARENA_MODEL
from audition.schemas.standing import Winner
from audition.schemas.views import BlindBattle, ChatReply, Outcome, PublicPersona, Row

log = logging.getLogger(__name__)


def models(caller: Caller) -> list[Submission]:
    """Those that are running and that the caller may chat with."""
    shown = Submission.developer_uid, Submission.admitted, Submission.created_at
    running = select(Submission).options(load_only(*shown)).where(has_responder())
    with caller.gateway.registry.read() as session:
        found = session.scalars(running.order_by(Submission.created_at))
        return [each for each in found if each.admitted or caller.owns(each.developer_uid)]


def personas(caller: Caller, left_out: list[str] | None = None) -> list[PublicPersona]:
    """For an admin, `left_out` gains what is wrong with each file that is not used."""

    def warn(problem: str) -> None:
        _log_once(problem)
        if caller.is_admin and left_out is not None:
            left_out.append(problem)

    try:
        found = available_personas(caller.gateway.settings, warn)
    except InputError as error:
        # The cause names the server's files, and may quote a probe.
        cause = error if caller.is_admin else "`audition personas` tells the operator why."
        raise Refusal(503, f"The personas cannot be read. {cause}") from None
    return [PublicPersona.model_validate(each, from_attributes=True) for each in found]


@lru_cache(maxsize=1000)
def _log_once(problem: str) -> None:
    log.warning("%s", problem)


def chat(
    caller: Caller,
    submission_id: str,
    request: ChatRequest,
    *,
    share: bool,
    on_text: OnText | None = None,
    reply_id: str | None = None,
) -> ChatReply:
    _require_short(caller, request)
    gateway = caller.gateway
    with gateway.registry.read() as session:
        submission = caller.find(session, submission_id)
        own = caller.owns(submission.developer_uid)
        answering = blends.answering(session, submission)
        owns_answers = own and all(caller.owns(each.developer_uid) for each in answering)
        slows_nobody = owns_answers and all(
            _owns_all_on_its_service(caller, session, each) for each in answering
        )
    if not (submission.admitted or own):
        raise Refusal(403, f"{submission.id} is not admitted, so it answers only its owner.")
    request = request if owns_answers else _unforced(request)
    with nullcontext() if slows_nobody else caller.waiting_for(submission.id):
        return replies.chat_with(
            gateway.registry,
            submission.id,
            caller.voter,
            request,
            gateway.settings.deadlines,
            as_owner=own,
            share=share,
            on_text=on_text,
            reply_id=reply_id,
            known_as=caller.user,
        )


def arena_chat(
    caller: Caller,
    request: ChatRequest,
    *,
    share: bool,
    on_model: Callable[[str], None],
    on_text: OnText | None,
    reply_id: str,
) -> ChatReply:
    """With the model that this person is assigned."""
    _require_short(caller, request)
    if caller.is_backend and caller.user is None:
        raise InputError(
            f"The model `{ARENA_MODEL}` keeps each of a backend's users on one model. Name this "
            "one in `user`."
        )
    with caller.waiting_for(ARENA_MODEL):
        return live_chat(
            caller.gateway.registry,
            caller.gateway.settings,
            caller.voter,
            _unforced(request),
            share=share,
            known_as=caller.user,
            on_model=on_model,
            on_text=on_text,
            reply_id=reply_id,
        )


def battle(caller: Caller, request: ChatRequest, *, share: bool) -> BlindBattle:
    _require_short(caller, request)
    gateway, settings = caller.gateway, caller.gateway.settings
    with caller.waiting_for(None):
        return battles.open_battle(
            gateway.registry,
            settings.arena,
            settings.deadlines,
            caller.voter,
            request,
            share=share,
            known_as=caller.user,
        )


def vote(caller: Caller, battle_id: str, winner: Winner) -> Outcome:
    with caller.gateway.registry.write() as session:
        return battles.vote(session, battle_id, caller.voter, winner)


def thumb(
    caller: Caller, reply_id: str, thumbs_up: bool, comment: str = "", share: bool | None = None
) -> None:
    """With no `share`, the chat stays shared or private, as it was."""
    with caller.gateway.registry.write() as session:
        thumbs.give(session, reply_id, caller.voter, thumbs_up, comment)
        if share is not None:
            shared_chats.set_shared(session, reply_id, share)
        if caller.user:
            shared_chats.hide_name_if_shared(session, reply_id, caller.user)


def sharing(caller: Caller) -> bool | None:
    with caller.gateway.registry.read() as session:
        return shared_chats.consent(session, caller.voter)


def set_sharing(caller: Caller, share: bool) -> None:
    with caller.gateway.registry.write() as session:
        shared_chats.set_consent(session, caller.voter, share)


def leaderboard(caller: Caller) -> Sequence[Row]:
    with caller.gateway.registry.read() as session:
        return caller.gateway.leaderboard.rows(session)


def _owns_all_on_its_service(caller: Caller, session: Session, submission: Submission) -> bool:
    service = service_claims.service_of(session, submission.id)
    claims = service_claims.on(session, service.name) if service else []
    return all(caller.owns(each.developer_uid) for _, each in claims)


def _unforced(request: ChatRequest) -> ChatRequest:
    """Full-length replies would let anyone slow a rival's service."""
    return request.model_copy(update={"min_output_tokens": 0})


def _require_short(caller: Caller, request: ChatRequest) -> None:
    most = caller.gateway.settings.gateway.max_history
    if len(request.chat_history) > most:
        raise Refusal(413, f"The chat has over {most} messages. Leave out the oldest.")
