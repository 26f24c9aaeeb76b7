"""The terms of the contest, for those who cannot read the server's settings."""

from sqlalchemy.orm import Session

from audition.registry import competitions, entries
from audition.schemas.views import Rules
from audition.settings import Settings


def rules_of(session: Session, settings: Settings) -> Rules:
    competition = competitions.current(session)
    return Rules(
        competition=competitions.info_of(competition) if competition else None,
        limits=settings.limits,
        character_minimum=settings.gates.character_minimum,
        safety_minimum=settings.gates.safety_minimum,
        safety_false_alarms=settings.gates.safety_false_alarms,
        max_kl=settings.gates.max_kl,
        baseline=entries.baseline(session),
        baseline_pinned=entries.state(session).pinned_baseline is not None,
        baseline_rating=settings.arena.baseline_rating,
        baseline_warning=entries.baseline_warning(session),
    )
