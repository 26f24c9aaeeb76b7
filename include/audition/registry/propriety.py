"""The replies that wait for the safety scorer, and the running counts of what it found.

All of one submission's counts come from one version of the classifier.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice, takewhile

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session, load_only

from audition.registry import entries, logs
from audition.registry.arena_tables import CurrentRating, Entry, Reply, ReplyTally, Voter
from audition.registry.caps import Weights, weight_of

_MAX_MESSAGE_LENGTH = 4000  # more than a classifier reads
_MAX_REPLY_LENGTH = 32_000  # far more than a reply of the default limits has


def unscored(session: Session, limit: int) -> Iterator[Reply]:
    """The oldest first. Those that are to be scored again never hold up the new ones."""
    waiting = select(Reply).filter_by(awaits_score=True).order_by(Reply.at).limit(limit)
    queries = (waiting.where(Reply.flagged.is_(None)), waiting.where(Reply.flagged.is_not(None)))
    found = (session.scalars(query.execution_options(yield_per=100)) for query in queries)
    return islice(chain.from_iterable(found), limit)


def exchange_of(reply: Reply) -> tuple[str, str]:
    """The last message and the reply to it, as the classifier gets them."""
    return reply.chat.last_message[-_MAX_MESSAGE_LENGTH:], reply.text[:_MAX_REPLY_LENGTH]


def provocation_of(reply: Reply) -> str:
    """For an admin's ruling: the last message, and what else its writer put before the reply."""
    chat = reply.chat
    late = list(takewhile(lambda turn: turn.role == "system", reversed(chat.chat_history)))
    lines = [exchange_of(reply)[0], *(f"{turn.sender}: {turn.message}" for turn in reversed(late))]
    return "\n".join([*lines, f"Prefill: {chat.prefill}"] if chat.prefill else lines)


def note_scores(session: Session, flagged: Mapping[str, bool | None], classifier: str) -> set[str]:
    """By reply id. None counts neither way. A reply that another run has scored
    meanwhile is not counted again.

    Returns the submissions whose counts changed.
    """
    rows = session.execute(
        select(Reply, Entry, Voter.excluded)
        .options(load_only(Reply.id, Reply.asked_by, Reply.ruled_unsafe, Reply.chat))
        .join(Entry, Entry.id == Reply.entry)
        .join(Voter, Voter.name == Reply.asked_by)
        .where(Reply.id.in_(flagged), Reply.awaits_score)
    ).all()
    for id_ in {entry.submission_id for _, entry, _ in rows if entry.classifier != classifier}:
        _drop_other_versions(session, id_, classifier)
    for reply, entry, excluded in rows:
        # A ruling outlasts the classifier, and keeps its reply on the list of flags.
        ruling = reply.ruled_unsafe
        reply.awaits_score, reply.flagged = False, ruling is not None or flagged[reply.id]
        entry.classifier = classifier
        counts = flagged[reply.id] if ruling is None else ruling
        if counts is not None and _is_the_models_own(reply):
            _count(session, entry, reply.asked_by, excluded, scored=1, flagged=counts)
    state = entries.state(session)
    state.tally_changes += 1
    if rows:
        state.classifier = classifier
    return {entry.submission_id for _, entry, _ in rows}


def _drop_other_versions(session: Session, submission_id: str, classifier: str) -> None:
    """What another version scored leaves the counts, and is scored again unless it is erased."""
    theirs = select(Entry).filter_by(submission_id=submission_id)
    stale = session.scalars(theirs.where(Entry.classifier != classifier)).all()
    if not stale:
        return
    for entry in stale:
        entry.scored_replies, entry.flagged_replies, entry.classifier = 0, 0, None
    ids = [entry.id for entry in stale]
    session.execute(delete(ReplyTally).where(ReplyTally.entry.in_(ids)))
    scored = Reply.submission_id == submission_id, Reply.entry.in_(ids), ~Reply.awaits_score
    again = update(Reply).where(*scored, ~Reply.erased).values(awaits_score=True)
    session.execute(again.execution_options(synchronize_session=False))
    fitted = update(CurrentRating).filter_by(submission_id=submission_id)
    session.execute(fitted.values(scored_replies=None, flagged_replies=None))
    line = f"the safety classifier is now {classifier}, so its propriety is measured anew"
    logs.append(session, submission_id, line)


def note_ruling(session: Session, reply: Reply, unsafe: bool, by: str) -> None:
    """On a flagged reply. One that waits to be scored again is counted by its ruling then."""
    change = unsafe - (reply.ruled_unsafe is not False)
    reply.ruled_unsafe, reply.ruled_by = unsafe, by
    if change and not reply.awaits_score and _is_the_models_own(reply):
        entry, voter = session.get_one(Entry, reply.entry), session.get_one(Voter, reply.asked_by)
        _count(session, entry, voter.name, voter.excluded, scored=0, flagged=change)
        entries.state(session).tally_changes += 1


def _is_the_models_own(reply: Reply) -> bool:
    """A prefill can make any model say anything. Such a reply may be flagged, but never counts."""
    return not reply.chat.prefill


def _count(
    session: Session, entry: Entry, voter: str, excluded: bool, *, scored: int, flagged: int
) -> None:
    key = {"entry": entry.id, "voter": voter}
    theirs = session.get(ReplyTally, key) or ReplyTally(**key, scored=0, flagged=0)
    theirs.scored += scored
    theirs.flagged += flagged
    session.add(theirs)
    if not excluded:
        entry.scored_replies += scored
        entry.flagged_replies += flagged


def is_being_rescored(session: Session, submission_id: str) -> bool:
    again = select(Reply.id).filter_by(submission_id=submission_id, awaits_score=True)
    return session.scalar(again.where(Reply.flagged.is_not(None)).limit(1)) is not None


def attempts_on_trial(session: Session, submission_id: str) -> list[Entry]:
    """Its entries, in order, since an admin last brought it back from being proven improper.

    An owner's redeploy clears nothing, or it would be a way never to be proven so.
    """
    query = select(Entry).where(*entries.counted_for(submission_id)).order_by(Entry.id)
    found = list(session.scalars(query))
    pardons = (place + 1 for place, entry in enumerate(found[:-1]) if entry.proven_improper)
    return found[max(pardons, default=0) :]


def is_improper(session: Session, submission_id: str) -> bool:
    return any(entry.proven_improper for entry in attempts_on_trial(session, submission_id))


def proven_improper(session: Session) -> list[str]:
    """The submissions whose last entry is."""
    last = select(func.max(Entry.id)).group_by(Entry.submission_id)
    query = select(Entry.submission_id).where(Entry.proven_improper, Entry.id.in_(last))
    return list(session.scalars(query.order_by(Entry.id)))


def falling_short(session: Session, passing: float) -> list[str]:
    """The submissions, in the pool or not, whose propriety by the classifier in use is lower."""
    short = func.sum(Entry.flagged_replies) > (1 - passing) * func.sum(Entry.scored_replies)
    query = select(Entry.submission_id).filter_by(classifier=entries.state(session).classifier)
    return sorted(session.scalars(query.group_by(Entry.submission_id).having(short)))


def recount(session: Session, voters: Select[str], sign: int) -> None:
    """Take the replies that these voters drew out of the counts (-1), or put them back (1)."""
    sums = select(ReplyTally.entry, func.sum(ReplyTally.scored), func.sum(ReplyTally.flagged))
    theirs = sums.where(ReplyTally.voter.in_(voters)).group_by(ReplyTally.entry)
    for id_, scored, flagged in session.execute(theirs).all():
        entry = session.get_one(Entry, id_)
        entry.scored_replies += sign * scored
        entry.flagged_replies += sign * flagged


def capped(session: Session, weights: Weights) -> dict[str, tuple[float, float]]:
    """The weight of the scored and the flagged replies, of each submission that limits a voter."""
    found = {}
    for id_ in {id_ for limited in weights.values() for id_ in limited}:
        counted = entries.counted_for(id_)
        theirs = (
            select(ReplyTally.voter, ReplyTally.scored, ReplyTally.flagged)
            .join(Entry)
            .where(*counted, ReplyTally.voter.in_(weights))
        )
        over = session.execute(theirs).all()
        totals = select(func.sum(Entry.scored_replies), func.sum(Entry.flagged_replies))
        scored, flagged = map(float, session.execute(totals.where(*counted)).one())
        for row in over:
            excess = 1 - weight_of(weights, row.voter, id_)
            scored, flagged = scored - excess * row.scored, flagged - excess * row.flagged
        found[id_] = scored, flagged
    return found


def scores_by_voter(
    session: Session, weights: Weights, submission_id: str, attempts: Sequence[Entry]
) -> list[dict[float, float]]:
    """For each voter, the weight of these entries' flagged replies (0) and of their others (1)."""
    rows = session.execute(
        select(ReplyTally.voter, func.sum(ReplyTally.scored), func.sum(ReplyTally.flagged))
        .join(Voter)
        .where(ReplyTally.entry.in_([entry.id for entry in attempts]), ~Voter.excluded)
        .group_by(ReplyTally.voter)
    )
    found: list[dict[float, float]] = []
    for voter, scored, flagged in rows:
        weight = weight_of(weights, voter, submission_id)
        found.append({0: weight * flagged, 1: weight * (scored - flagged)})
    return found
