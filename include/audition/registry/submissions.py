"""Registering submissions, and moving them between statuses."""

from collections.abc import Collection

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from audition.errors import AuditionError, ErrorCode, InputError, suggest
from audition.registry import capacity, endpoints, logs, outbox, platform_state
from audition.registry.tables import BlendMember, Event, Submission, among
from audition.schemas import names
from audition.schemas.repo import public_name
from audition.schemas.spec import Spec
from audition.schemas.status import ACTIVE, ENDED, MOVES, EvalStatus, Status
from audition.schemas.webhooks import EventType

OPERATOR = "operator"
OLDEST_FIRST = select(Submission).order_by(Submission.created_at)


def register(
    session: Session, spec: Spec, developer_uid: str, sealed_token: str | None = None
) -> Submission:
    repo = _name_to_count_under(spec)
    version = session.scalar(select(func.max(Submission.version)).filter_by(repo=repo.lower())) or 0
    while True:
        # Different repos can give one name, as a/b-c and a-b/c do. The later skips a version.
        version += 1
        id_ = names.submission_id(repo, version)
        label = names.dns_label(id_)
        taken = or_(Submission.id == id_, Submission.dns_label == label)
        if not session.scalar(select(Submission.id).where(taken)):
            break
    submission = Submission(
        id=id_,
        dns_label=label,
        repo=repo.lower(),
        version=version,
        developer_uid=developer_uid,
        kind=spec.kind,
        spec=spec,
        status=Status.PENDING,
        attempt=1,
        reason="",
        hub_token=sealed_token,
    )
    session.add(submission)
    session.flush()
    session.add_all(BlendMember(blend_id=id_, member_id=member) for member in spec.blend or ())
    endpoints.add(session, submission)
    _enter(session, submission, Status.PENDING, f"a submission by {developer_uid}")
    return submission


def _name_to_count_under(spec: Spec) -> str:
    """What its id is made from. Everybody sees that, so it has no host and no folder's path."""
    if spec.endpoint:
        return f"{spec.kind}/{spec.endpoint.model.rstrip('/').rpartition('/')[2]}"
    return public_name(spec.model_repo) or str(spec.kind)


def get(session: Session, submission_id: str) -> Submission:
    submission = session.get(Submission, logs.clean(submission_id))
    if submission is None:
        hint = suggest(submission_id, session.scalars(select(Submission.id)))
        raise InputError(
            f"There is no submission {submission_id!r:.80}.{hint}",
            code=ErrorCode.NO_SUCH_SUBMISSION,
        )
    return submission


def everything(session: Session) -> list[Submission]:
    return list(session.scalars(OLDEST_FIRST))


def move(session: Session, submission: Submission, to: Status, reason: str | AuditionError) -> None:
    """`submission` must have been read in this write transaction: that is the compare-and-set."""
    if to not in MOVES[submission.status]:
        raise InputError(f"{submission.id} is {submission.status}, so it cannot become {to}.")
    submission.hub_token, earlier_code = None, submission.error_code
    if to is Status.TORNDOWN:
        endpoints.forget_key(session, submission.id)
        # A later verdict may have changed its reason without a move. The record goes on giving it.
        last_move(session, submission).reason = submission.reason
    _enter(session, submission, to, reason)
    if to is Status.TORNDOWN:
        submission.error_code = earlier_code
    if to is Status.FAILED:
        outbox.add_about(session, EventType.FAILED, submission)


def deactivate(
    session: Session,
    submission: Submission,
    reason: str,
    *,
    bar: bool = False,
    retired_as: str | None = None,
) -> None:
    """Retire a deployed submission or cancel a pending one. Any evaluation is called off.

    With `bar`, whatever its status, only an admin may bring it back. `retired_as` is the cause,
    where one of the arena's rules asks for this.
    """
    if submission.status in ACTIVE:
        move(session, submission, Status.INACTIVE, reason)
        event = EventType.RETIRED if retired_as else EventType.DEACTIVATED
        outbox.add_about(session, event, submission, retired_as)
    if bar and not submission.barred:
        submission.barred = True
        logs.append(session, submission.id, f"only an admin may bring {submission.id} back")
    _call_off_evaluation(submission)
    capacity.leave_queues(session, submission.id)


def redeploy(session: Session, submission: Submission, sealed_token: str | None = None) -> None:
    """Start a new attempt, at the revisions that were pinned. Older runs lose their say."""
    submission.attempt += 1
    submission.hub_token = sealed_token
    submission.eval_status = submission.stress = None
    _enter(session, submission, Status.PENDING, f"a redeploy (attempt {submission.attempt})")


def _call_off_evaluation(submission: Submission) -> None:
    if submission.eval_status is EvalStatus.PENDING:
        submission.eval_status = None


def set_reason(session: Session, submission: Submission, reason: str | AuditionError) -> None:
    """An error also gives whose fault it is, and its code, and is counted."""
    error = reason if isinstance(reason, AuditionError) else None
    submission.reason = logs.clean(str(reason))
    submission.fault, submission.error_code = (error.fault, error.code) if error else (None, None)
    if error:
        platform_state.count_fault(session, error.fault)


def last_move(session: Session, submission: Submission) -> Event:
    """But for a teardown."""
    moves = select(Event).filter_by(submission_id=submission.id)
    query = moves.where(Event.status != Status.TORNDOWN).order_by(Event.id.desc()).limit(1)
    return session.scalars(query).one()


def endings(session: Session, torn_down: Collection[str]) -> dict[str, Event]:
    """The `last_move` of each: how it was rejected, failed or stopped."""
    if not torn_down:
        return {}
    theirs = select(func.max(Event.id)).where(among(Event.submission_id, torn_down))
    last = theirs.where(Event.status != Status.TORNDOWN).group_by(Event.submission_id)
    moves = session.scalars(select(Event).where(Event.id.in_(last), Event.status.in_(ENDED)))
    return {move.submission_id: move for move in moves if move.submission_id in torn_down}


def _enter(
    session: Session, submission: Submission, status: Status, reason: str | AuditionError
) -> None:
    set_reason(session, submission, reason)
    submission.status, submission.admitted = status, False
    if status in ACTIVE:  # the lifecycle lets only an admin bring a barred one this far
        submission.barred = False
    _call_off_evaluation(submission)
    capacity.leave_queues(session, submission.id)
    session.add(
        Event(
            submission_id=submission.id,
            attempt=submission.attempt,
            status=status,
            reason=submission.reason,
            fault=submission.fault,
        )
    )
    entry = f"{submission.id} status is now {status} due to {submission.reason}"
    logs.append(session, submission.id, entry, "ERROR" if submission.fault else "INFO")
