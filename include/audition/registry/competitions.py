"""The stored competitions. One is open at a time."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.errors import ErrorCode, InputError, suggest
from audition.inputs.spelling import folded
from audition.registry.competition_tables import Competition
from audition.registry.tables import Submission, now
from audition.schemas.competition import CompetitionInfo, CompetitionRules

_NEWEST_FIRST = select(Competition).order_by(Competition.id.desc())


def current(session: Session) -> Competition | None:
    """The one opened last, closed or not. None if there never was one."""
    return session.scalar(_NEWEST_FIRST.limit(1))


def listed(session: Session, limit: int | None = None, offset: int = 0) -> list[Competition]:
    """The newest first."""
    return list(session.scalars(_NEWEST_FIRST.limit(limit).offset(offset)))


def find(session: Session, name: str) -> Competition | None:
    """In any letter case. Compared here, since SQLite knows the cases of ASCII alone."""
    return next((each for each in listed(session) if _folded(each.name) == _folded(name)), None)


def named(session: Session, name: str) -> Competition:
    if found := find(session, name):
        return found
    advice = suggest(name, (each.name for each in listed(session)))
    raise InputError(
        f"There is no competition {name!r:.90}.{advice}", code=ErrorCode.NO_SUCH_COMPETITION
    )


def names(session: Session) -> dict[int | None, str]:
    return {each.id: each.name for each in listed(session)}


def rules_for(session: Session, submission: Submission) -> CompetitionRules | None:
    """Those of the competition that it entered, if it entered one."""
    id_ = submission.competition_id
    return None if id_ is None else session.get_one(Competition, id_).rules


def info_of(competition: Competition) -> CompetitionInfo:
    return CompetitionInfo(
        **competition.rules.model_dump(),
        phase=competition.phase(now()),
        opened_at=competition.opened_at,
        closed_at=competition.closed_at,
        result_sha256=competition.result_sha256,
    )


def _folded(name: str) -> str:
    return folded(" ".join(name.split()))
