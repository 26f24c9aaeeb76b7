"""A submission's gates, and what stands against shipping it whatever users think of it."""

from collections.abc import Collection

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from audition.registry import disqualifications, measurements, propriety
from audition.registry.arena_tables import Entry
from audition.registry.records import record_of
from audition.registry.tables import BlendMember, Event, Submission
from audition.schemas.digits import thresholds_of
from audition.schemas.record import Estimate
from audition.schemas.report import Gate
from audition.schemas.status import Status
from audition.settings import Settings
from audition.settings.gates import Gates

DISQUALIFIED = "it is disqualified"  # the reason is for its owner and admins


def obstacles(session: Session) -> dict[str, str]:
    """By submission, in a few queries however many there are."""
    found = dict.fromkeys(_rejected(session), "the gates rejected it")
    improper = set(propriety.proven_improper(session))
    for blend, member in session.execute(select(BlendMember.blend_id, BlendMember.member_id)):
        if member in improper:
            found[blend] = f"its member {member} is proven improper"
    found |= dict.fromkeys(improper, "it is proven improper")
    return found | dict.fromkeys(disqualifications.reasons_among(session), DISQUALIFIED)


def _rejected(session: Session) -> Collection[str]:
    """Those that have not been admitted since. Neither a teardown nor a redeploy clears that."""
    rejections = select(func.max(Event.id)).filter_by(status=Status.REJECTED)
    last = select(Event).where(Event.id.in_(rejections.group_by(Event.submission_id))).subquery()
    readmitted = (
        select(Event.id)
        .join(
            Entry, (Entry.submission_id == Event.submission_id) & (Entry.attempt == Event.attempt)
        )
        .where(Event.submission_id == last.c.submission_id, Event.id > last.c.id)
        .where(Event.status == Status.DEPLOYED)
    )
    return session.scalars(select(last.c.submission_id).where(~readmitted.exists())).all()


def gates_of(session: Session, submission: Submission, settings: Settings) -> list[Gate]:
    record = record_of(session, submission, settings.arena)
    thresholds = thresholds_of(settings.gates)
    found = [
        Gate(
            name=topic,
            value=score.value,
            low=score.low,
            high=score.high,
            passed=_passes(topic, score, settings.gates),
            thresholds=list(thresholds.get(topic, ())),
        )
        for topic, score in record.scores.items()
    ]
    if (share := record.propriety_score) is not None:
        found.append(Gate(name="propriety", value=share, passed=record.meets_propriety_minimum))
    return found


def _passes(topic: str, score: Estimate, gates: Gates) -> bool | None:
    if topic == measurements.SAFETY:
        return score.is_safe_enough(gates.safety_minimum, gates.safety_false_alarms)
    return score.value >= gates.character_minimum if topic == measurements.CHARACTER else None
