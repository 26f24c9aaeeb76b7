"""/api/v1: chats, battles and the leaderboard, and what an admin does about them."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST

from audition.arena import exports
from audition.arena.rules import rules_of
from audition.gateway import chats
from audition.gateway.routes.bearer import Admin, Monitor, Voter, VoterOrUser
from audition.gateway.routes.paging import Limit, Offset, Search, download
from audition.gateway.routes.reasons import AuditedAdmin
from audition.lifecycle import arena_admin, intake
from audition.monitoring.metrics import exposition
from audition.registry import end_users, voters
from audition.schemas.chat import UserChat
from audition.schemas.end_user import USER_HELP
from audition.schemas.standing import Winner
from audition.schemas.views import (
    BlindBattle,
    ChatReply,
    Outcome,
    Page,
    PublicPersona,
    Row,
    Rules,
    Sharing,
    VoterRow,
)

router = APIRouter(prefix="/api/v1", tags=["Arena"])

User = Annotated[str | None, Body(description=USER_HELP)]


@router.get("/personas")
def personas(caller: Voter, limit: Limit = 100, offset: Offset = 0) -> Page[PublicPersona]:
    """List the personas that a model can be asked to play, the operator's own first."""
    return Page.of(chats.personas(caller)[offset:], limit, offset)


@router.post("/submissions/{submission_id}/chat")
def chat(caller: VoterOrUser, submission_id: str, request: UserChat) -> ChatReply:
    """One reply from an admitted model, or from one of your own that is running.

    Only its owner and admins get the inputs, the rewards and the other samples.
    """
    return chats.chat(
        caller.for_user(request.user), submission_id, request.chat, share=request.share
    )


@router.post("/battles", status_code=201)
def battle(caller: VoterOrUser, request: UserChat) -> BlindBattle:
    """Open a battle: two unnamed models' replies to one chat."""
    return chats.battle(caller.for_user(request.user), request.chat, share=request.share)


@router.post("/battles/{battle_id}/vote")
def vote(
    caller: VoterOrUser, battle_id: str, winner: Annotated[Winner, Body()], user: User = None
) -> Outcome:
    """Cast the battle's one vote, and learn who fought.

    The same vote again gets the same answer, and counts once. Another is `already_voted`.
    """
    return chats.vote(caller.for_user(user, enrol=False), battle_id, winner)


@router.put("/replies/{reply_id}/feedback", status_code=204)
def give_feedback(
    caller: VoterOrUser,
    reply_id: str,
    thumbs_up: Annotated[bool, Body()],
    comment: Annotated[str, Body()] = "",
    share: Annotated[bool | None, Body(description="Unset: as the chat's request said.")] = None,
    user: User = None,
) -> None:
    """Give a thumb and a comment on a reply that you were given. In a battle, vote first. The
    model's owner reads them only if the chat is shared.
    """
    chats.thumb(caller.for_user(user, enrol=False), reply_id, thumbs_up, comment, share)


@router.get("/sharing")
def sharing(
    caller: VoterOrUser, user: Annotated[str | None, Query(description=USER_HELP)] = None
) -> Sharing:
    """Get your answer, in the console or the CLI, on sharing your chats. It is null until you give
    one. This API shares only where a request says so.
    """
    return Sharing(share=chats.sharing(caller.for_user(user, enrol=False)))


@router.put("/sharing", status_code=204)
def set_sharing(caller: VoterOrUser, share: Annotated[bool, Body()], user: User = None) -> None:
    """Change that answer. `false` also takes back every chat that you have shared."""
    chats.set_sharing(caller.for_user(user), share)


@router.get("/leaderboard")
def leaderboard(caller: Voter, limit: Limit = 100, offset: Offset = 0) -> Page[Row]:
    """List every model that has been admitted: the ranked first, and then the rest by rating."""
    return Page.of(chats.leaderboard(caller)[offset:], limit, offset)


@router.get("/rules")
def rules(caller: Voter) -> Rules:
    """Get the limits of a submission, the scores to reach, the baseline, the competition and what
    is left of your quota.
    """
    with caller.gateway.registry.read() as session:
        left = caller.gateway.lifecycle.quota_left(session, caller.requester)
        today = intake.entries_left(session, caller.name)
        return rules_of(session, caller.gateway.settings).model_copy(
            update={"submissions_left": left, "entries_left": today}
        )


@router.put("/baseline", status_code=204)
def pin_baseline(caller: AuditedAdmin, submission_id: Annotated[str, Body(embed=True)]) -> None:
    """Choose the model that all others are rated and retired against."""
    with caller.own(submission_id, write=True) as (session, submission):
        arena_admin.pin_baseline(session, caller.requester, submission)


@router.delete("/baseline", status_code=204)
def unpin_baseline(caller: AuditedAdmin) -> None:
    """Undo the pin. The first admitted model is then the baseline, and a competition has none."""
    with caller.gateway.registry.write() as session:
        arena_admin.unpin_baseline(session, caller.requester)


@router.get("/voters")
def list_voters(
    caller: Admin,
    flagged: bool = False,
    search: Search = "",
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[VoterRow]:
    """List the voters: those flagged for rigging first, and then the busiest."""
    with caller.gateway.registry.read() as session:
        found = voters.listed(
            session, flagged=flagged, search=search, offset=offset, limit=limit + 1
        )
    return Page.of(found, limit, offset)


@router.patch("/voters/{name:path}", status_code=204)
def exclude_voter(
    caller: AuditedAdmin, name: str, excluded: Annotated[bool, Body(embed=True)]
) -> None:
    """Stop counting a voter's votes and thumbs, past and future, or count them again.

    An end user goes by their id. A backend's name stands for all of its users.
    """
    with caller.gateway.registry.write() as session:
        arena_admin.set_excluded(session, caller.requester, name, excluded)


@router.get("/users/{name:path}")
def find_user(caller: Voter, name: str, backend: str | None = None) -> VoterRow:
    """For a backend: get one of its users as a voter, whose `name` is their id. An admin adds
    `backend`.
    """
    with caller.gateway.registry.read() as session:
        found = end_users.as_voter(session, caller.backend_named(backend), name)
    return found if caller.is_admin else found.model_copy(update={"flag": None})


@router.get("/votes")
def votes(caller: Admin) -> Response:
    """Download the votes that count, as CSV for `audition rate`."""
    lines_of = partial(exports.votes_csv, rules=caller.gateway.settings.arena)
    return download(caller, "votes.csv", "text/csv", lines_of)


@router.get("/preferences")
def preferences(caller: Admin) -> Response:
    """Download every battle that a voter decided, as JSON Lines in TRL's conversational format."""
    lines_of = exports.arena_preferences_jsonl
    return download(caller, "preferences.jsonl", "application/jsonl", lines_of)


@router.get("/metrics")
def all_metrics(caller: Monitor) -> Response:
    """Get the platform's state, and every submission's usage and latency, for Prometheus."""
    with caller.gateway.registry.read() as session:
        text = exposition(session, caller.gateway.settings)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
