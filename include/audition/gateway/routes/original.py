"""The routes of Chaiverse, the original platform, as its client chai-guanaco 1.4.1 calls them."""

from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Request, Response
from sqlalchemy import select

from audition.arena import shared_chats, thumbs
from audition.errors import InputError
from audition.gateway import chats, original_leaderboard, submitting
from audition.gateway.caller import Caller, gateway_of
from audition.gateway.routes.bearer import Bearer, Developer, VoterOrUser, authenticate
from audition.registry.tables import Event, Submission, now
from audition.schemas.chat import Turn, UserChat
from audition.schemas.hub_token import take_hub_token
from audition.schemas.record import Record
from audition.schemas.status import Status
from audition.schemas.views import Thumb

router = APIRouter(tags=["Chaiverse"])

_MAX_FEEDBACK = 1000  # the client takes it all in one answer
# A teardown is told this late, so that a `submit()` that is still waiting sees its end first.
_OVER_A_POLL = timedelta(seconds=15)
_UIDS = {"bot": "_bot", "user": "anonymous"}
_ACTIONS = (submitting.deactivate, submitting.teardown, submitting.redeploy, submitting.evaluate)


def _secret(request: Request, bearer: Bearer) -> str | None:
    return bearer.credentials if bearer else request.headers.get("developer_key")


Secret = Annotated[str | None, Depends(_secret)]


def _status(status: Status, admitted: bool) -> Status:
    """The client's `submit()` polls until it sees deployed, failed or inactive, and no other."""
    if status is Status.DEPLOYED and not admitted:
        return Status.PENDING  # or it would announce a success that the gates may yet undo
    return Status.FAILED if status is Status.REJECTED else status


def _accepted(record: Record) -> dict[str, Any]:
    held = {"hold": record.hold} if record.hold else {}
    return {"submission_id": record.submission_id, **held}


@router.post("/models/submit")
def submit(caller: Developer, fields: Annotated[dict[str, Any], Body()]) -> dict[str, Any]:
    """Submit a model, with `hf_token` or `hf_auth_token` for a private repo."""
    fields, token = take_hub_token(fields)
    return _accepted(submitting.submit(caller, fields, token))


@router.post("/models/submit_blend")
def submit_blend(caller: Developer, fields: Annotated[dict[str, Any], Body()]) -> dict[str, Any]:
    """Submit a blend of the ids in `submissions`."""
    if not fields.get("submissions"):
        raise InputError("The blend is not valid: `submissions` should list its members' ids.")
    fields["blend"] = fields.pop("submissions")
    return _accepted(submitting.submit(caller, *take_hub_token(fields)))


@router.get("/models/")
def statuses(caller: Developer) -> dict[str, Status]:
    """Get your submissions' statuses. Here one is `pending` until its verdict, and a rejection is
    `failed`.
    """
    own = select(Submission.id, Submission.status, Submission.admitted)
    own = own.filter_by(developer_uid=caller.name).order_by(Submission.created_at)
    with caller.gateway.registry.read() as session:
        return {id_: _status(status, admitted) for id_, status, admitted in session.execute(own)}


@router.get("/models/{submission_id}")
def info(caller: Developer, submission_id: str) -> dict[str, Any]:
    """Get a submission's record with its whole log."""
    with caller.own(submission_id) as (session, submission):
        status = submission.status  # first, so that the log has what led to it
        if status is Status.TORNDOWN:
            moves = select(Event).filter_by(submission_id=submission.id).order_by(Event.id.desc())
            teardown, before = session.scalars(moves.limit(2))
            status = before.status if now() < teardown.at + _OVER_A_POLL else status
    record = submitting.record(caller, submission_id).model_dump(mode="json")
    logs = [line.model_dump(exclude={"number"}) for line in submitting.log(caller, submission_id)]
    for line in logs:
        line["timestamp"] = line["timestamp"].isoformat()
    return record | {"status": _status(status, submission.admitted), "logs": logs}


def _add_action(action: Any) -> None:
    # GET, as the original has it. That is safe only because no cookie is accepted here.
    @router.get(
        f"/models/{{submission_id}}/{action.__name__}",
        name=action.__name__,
        description=f"Does what `POST /api/v1/submissions/ID/{action.__name__}` does.",
    )
    def act(caller: Developer, submission_id: str) -> dict[str, Any]:
        record = action(caller, submission_id)
        return _accepted(record) | {"reason": record.reason}


for _action in _ACTIONS:
    _add_action(_action)


@router.post("/models/{submission_id}/chat")
def chat(caller: VoterOrUser, submission_id: str, request: UserChat) -> dict[str, Any]:
    """Get one reply, with its `reply_id`."""
    caller = caller.for_user(request.user)
    reply = chats.chat(caller, submission_id, request.chat, share=request.share)
    with caller.gateway.registry.read() as session:
        name = caller.find(session, submission_id).spec.model_name or submission_id
    shown = {"model_input", "model_output", "reward_input", "member"}
    return reply.prediction.model_dump(include=shown) | {
        "model_name": name,
        "reply_id": reply.reply_id,
    }


@router.get("/feedback/{submission_id}")
def feedback(request: Request, secret: Secret, submission_id: str) -> dict[str, Any]:
    """Get the counts of thumbs, with any key. The owner also gets the newest 1,000 shared chats."""
    caller: Caller = authenticate(request, secret)
    with caller.gateway.registry.read() as session:
        submission = caller.find(session, original_leaderboard.id_behind(session, submission_id))
        counts = thumbs.count(session, submission.id, caller.gateway.settings.arena)
        given = []
        if caller.owns(submission.developer_uid):
            # The client counts these, and an owner's thumbs do not count.
            given = shared_chats.feedback(
                session,
                submission.id,
                _MAX_FEEDBACK,
                owner=caller.chat_reader,
                besides=submission.developer_uid,
            )
    conversations = (_conversation(submission.id, *each) for each in enumerate(given))
    items = {each["conversation_id"]: each for each in conversations}
    return {"feedback": items, "thumbs_up": counts[True], "thumbs_down": counts[False]}


def _conversation(submission_id: str, place: int, thumb: Thumb) -> dict[str, Any]:
    chat = thumb.chat
    # The client takes whoever is no bot for the user, so it is given no system message.
    turns = [*chat.spoken, Turn(sender=chat.bot_name, message=chat.prefill + thumb.reply)]
    # Only their order is known, and the client sorts by time. The gaps between them must differ,
    # or its leaderboard drops every one as an outlier and then crashes.
    times = (thumb.at + timedelta(microseconds=n * (n + place)) for n in range(len(turns)))
    messages = [
        {
            "content": turn.message,
            "deleted": False,
            "sender": {"name": turn.sender, "uid": _UIDS[chat.role_of(turn)]},
            "sent_date": at.isoformat("T", "microseconds"),
        }
        for turn, at in zip(turns, times, strict=True)
    ]
    return {
        # The client reads a bot's id from the first three parts and a user's from the fourth, and
        # counts one thumb for each user. Ours are anonymous, so each passes for another's.
        "conversation_id": f"_bot_chat_{thumb.reply_id}",
        "messages": messages,
        "thumbs_up": thumb.thumbs_up,
        "text": thumb.comment,
        "model_name": submission_id,
        "public": True,
    }


@router.get("/leaderboard", response_model=dict[str, Any])
def leaderboard(request: Request, secret: Secret) -> Response:
    """Get the leaderboard. It needs no key while `gateway.open_leaderboard` is on, and then names
    no developer, private repo or folder.
    """
    gateway, caller = gateway_of(request), None
    if secret or not gateway.settings.gateway.open_leaderboard:
        caller = authenticate(request, secret)
    else:
        gateway.rate_limit.take(f"no key, at {request.client.host if request.client else ''}")
    owns, kept = caller.owns if caller else None, gateway.original_leaderboard
    with gateway.registry.read() as session:
        rows = original_leaderboard.rows_for(owns, session, gateway.settings, kept)
    return Response(original_leaderboard.as_json(rows), media_type="application/json")
