"""The arena's page, and the routes of a chat there or on a submission's page.

The registry holds the chat. After each change, the browser gets its newest turns as HTML.
"""

import json
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from audition.arena.battles import choose_pair
from audition.errors import AuditionError, ErrorCode, InputError
from audition.gateway import chats
from audition.gateway.caller import Caller
from audition.gateway.console import chatting
from audition.gateway.console.chatting import ARENA, Change, Message
from audition.gateway.console.pages import render
from audition.gateway.console.sessions import Voter
from audition.gateway.refusals import Refusal
from audition.gateway.streaming import CallerLeft, Emit, ServerSentEvents
from audition.schemas.role import Role
from audition.schemas.standing import Winner
from audition.schemas.views import PublicPersona

router = APIRouter()


def _target(caller: Voter, target: str) -> str:
    if target == ARENA:
        return target
    caller.require(Role.DEVELOPER)
    with caller.gateway.registry.read() as session:
        return caller.find(session, target).id


Target = Annotated[str, Depends(_target)]


@router.get("/arena")
def arena(request: Request, caller: Voter) -> Response:
    closed = None
    try:
        with caller.gateway.registry.read() as session:
            choose_pair(session, caller.gateway.settings.arena, caller.name)
    except AuditionError as reason:
        closed = str(reason)
    panel, sharing = _panel(caller, ARENA), chats.sharing(caller)
    return render(request, "arena.html", closed=closed, sharing=sharing, **panel)


@router.post("/sharing")
def set_sharing(request: Request, caller: Voter, share: Annotated[bool, Form()]) -> Response:
    chats.set_sharing(caller, share)
    return render(request, "parts/sharing.html", sharing=share)


@router.get("/persona")
def persona(caller: Voter, name: str) -> PublicPersona:
    """One at a time, since there may be hundreds, each of several pages."""
    for each in chats.personas(caller):
        if each.name == name:
            return each
    raise Refusal(400, f"There is no persona {name!r:.80} any more.")


@router.get("/chats/{target}")
def panel(request: Request, caller: Voter, target: Target) -> Response:
    """A submission's page asks for this once, so that its refreshes leave the chat alone."""
    return render(request, "parts/chat.html", **_panel(caller, target))


@router.get("/chats/{target}/turns")
def turns(
    request: Request,
    caller: Voter,
    target: Target,
    before: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
) -> Response:
    transcript = chatting.transcript(caller, target, before)
    return render(request, "parts/turns.html", transcript=transcript)


@router.post("/chats/{target}/messages")
def send(request: Request, caller: Voter, target: Target, message: Message) -> Response:
    """Its events are the `turns` with this message, any `text` as it comes, and the `turns`."""
    sent = chatting.send(caller, target, message)

    def produce(emit: Emit) -> None:
        def emit_turns() -> None:
            html = bytes(turns(request, caller, target).body).decode()
            with suppress(CallerLeft):
                emit(json.dumps({"turns": html}))

        def on_text(text: str) -> None:
            try:
                emit(json.dumps({"text": text}) if text else "")
            except CallerLeft:
                if not sent.is_awaited():  # as it still is after a reload
                    raise

        emit_turns()
        with suppress(AuditionError):  # the turns tell of it
            sent.answer(on_text)
        emit_turns()

    return ServerSentEvents(produce)


@router.post("/chats/{target}/stop")
def stop(request: Request, caller: Voter, target: Target) -> Response:
    chatting.stop(caller, target)
    return turns(request, caller, target)


@router.post("/chats/{target}/restart")
def restart(request: Request, caller: Voter, target: Target, change: Change) -> Response:
    chatting.restart(caller, target, change)
    return turns(request, caller, target)


@router.post("/battles/{battle_id}/vote")
def vote(
    request: Request, caller: Voter, battle_id: str, winner: Annotated[Winner, Form()]
) -> Response:
    """Where an earlier vote was stored, the turns show that one."""
    try:
        chats.vote(caller, battle_id, winner)
    except InputError as error:
        if error.code != ErrorCode.ALREADY_VOTED:
            raise
    return turns(request, caller, ARENA)


@router.post("/replies/{reply_id}/thumb", status_code=204)
def thumb(caller: Voter, reply_id: str, up: Annotated[bool, Form()]) -> None:
    chats.thumb(caller, reply_id, up)


def _panel(caller: Caller, target: str) -> dict[str, Any]:
    transcript = chatting.transcript(caller, target)
    left_out: list[str] = []
    personas = {each.name: each for each in chats.personas(caller, left_out)}
    first, chat = next(iter(personas.values())), transcript.chat
    chosen, shown = (chat.chosen, chat.persona) if chat else (first.name, first)
    return {
        "transcript": transcript,
        "names": list(personas),
        "left_out": left_out,
        "chosen": chosen,
        "persona": shown,
        "edited": shown != personas.get(chosen),
    }
