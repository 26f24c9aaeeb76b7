"""Pinning the baseline and excluding voters, as the CLI and the gateway both do it."""

from sqlalchemy.orm import Session

from audition.lifecycle.actions import Requester
from audition.registry import entries, voters
from audition.registry.tables import Submission


def pin_baseline(session: Session, by: Requester, submission: Submission) -> None:
    pinned, before = entries.state(session).pinned_baseline, entries.baseline(session)
    entries.pin_baseline(session, submission)
    if pinned != submission.id:
        by.audit(session, "baseline.pin", submission.id, before=before)


def unpin_baseline(session: Session, by: Requester) -> None:
    if pinned := entries.unpin_baseline(session):
        by.audit(session, "baseline.unpin", pinned, after=entries.baseline(session))


def set_excluded(session: Session, by: Requester, typed: str, excluded: bool) -> None:
    if name := voters.set_excluded(session, typed, excluded):
        by.audit(session, "voter.exclude" if excluded else "voter.include", name)
