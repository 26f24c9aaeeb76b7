"""Chats and battles. The browser holds the conversation, and gets each new piece as HTML."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from audition.arena.battles import choose_pair
from audition.errors import AuditionError
from audition.gateway import chats
from audition.gateway.console.pages import render
from audition.gateway.console.sessions import Developer, Voter
from audition.schemas.chat import ChatRequest
from audition.schemas.standing import Winner

router = APIRouter()


@router.get("/arena")
def arena(request: Request, caller: Voter) -> Response:
    closed = None
    try:
        with caller.gateway.registry.read() as session:
            choose_pair(session, caller.gateway.settings.arena, caller.name)
    except AuditionError as reason:
        closed = str(reason)
    left_out: list[str] = []
    personas, sharing = chats.personas(caller, left_out), chats.sharing(caller)
    return render(
        request, "arena.html", personas=personas, left_out=left_out, closed=closed, sharing=sharing
    )


@router.post("/sharing")
def set_sharing(request: Request, caller: Voter, share: Annotated[bool, Form()]) -> Response:
    chats.set_sharing(caller, share)
    return render(request, "parts/sharing.html", sharing=share)


@router.post("/battles")
def battle(request: Request, caller: Voter, chat: ChatRequest) -> Response:
    blind = chats.battle(caller, chat, share=bool(chats.sharing(caller)))
    return render(request, "parts/battle.html", battle=blind, chat=chat)


@router.post("/battles/{battle_id}/vote")
def vote(
    request: Request, caller: Voter, battle_id: str, winner: Annotated[Winner, Form()]
) -> Response:
    outcome = chats.vote(caller, battle_id, winner)
    with caller.gateway.registry.read() as session:
        left, right = (caller.find(session, id_) for id_ in (outcome.left, outcome.right))
    sides = {"left": left, "right": right}
    return render(request, "parts/outcome.html", battle_id=battle_id, outcome=outcome, sides=sides)


@router.post("/submissions/{submission_id}/chat")
def chat(request: Request, caller: Developer, submission_id: str, chat: ChatRequest) -> Response:
    reply = chats.chat(caller, submission_id, chat, share=bool(chats.sharing(caller)))
    return render(request, "parts/reply.html", reply=reply, chat=chat)


@router.post("/replies/{reply_id}/thumb", status_code=204)
def thumb(caller: Voter, reply_id: str, up: Annotated[bool, Form()]) -> None:
    chats.thumb(caller, reply_id, up)
