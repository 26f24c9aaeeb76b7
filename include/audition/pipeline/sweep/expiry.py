"""Tearing down submissions whose grace period is over, and finishing lost teardowns."""

from functools import partial

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from audition.arena.leaderboard import leaderboard, leaders, refit
from audition.errors import Superseded
from audition.pipeline import teardown
from audition.pipeline.platform import Platform
from audition.pipeline.services import is_idle, remove_service
from audition.pipeline.stage import Run, perform
from audition.pipeline.sweep.lost import is_lost
from audition.pipeline.sweep.report import Report
from audition.registry import logs, runs, submissions
from audition.registry.arena_tables import Entry
from audition.registry.tables import DagRun, Event, Service, Submission, now
from audition.schemas.flow import Flow
from audition.schemas.status import ENDED, Status

_STAGES = (teardown.DELETE_SERVICE, teardown.DELETE_ARTIFACTS, teardown.MARK_TORNDOWN)


def tear_down_ended(platform: Platform, report: Report) -> None:
    with platform.registry.read() as session:
        ended = session.scalars(select(Submission).where(Submission.status.in_(ENDED))).all()
        found = [
            (row.id, runs.current(session, Flow.TEARDOWN, row), _expired(platform, session, row))
            for row in ended
        ]
    due = any(expired and not begun for _, begun, expired in found)
    kept = _kept(platform, refresh=not report.dry_run) if due else set()
    for id_, begun, expired in found:
        with report.item(f"looking for the teardown of {id_}"):
            if begun and is_lost(platform, begun):
                report.do(f"finish tearing down {id_}", partial(_finish, platform, begun))
            elif expired and not begun and id_ in kept:
                _stop_service(platform, report, id_)
            elif expired and not begun:
                report.do(f"tear down {id_}", partial(_tear_down, platform, id_))


def _kept(platform: Platform, *, refresh: bool) -> set[str]:
    """The leaders among those that still have artifacts. Only a person tears one down."""
    settings = platform.settings
    if refresh:
        refit(platform.registry, settings.arena)
    with platform.registry.read() as session:
        rows = leaderboard(session, settings.arena)
        latest = select(Entry.submission_id).join(Submission)
        weak = set(
            session.scalars(latest.where(Entry.attempt == Submission.attempt, Entry.proven_weak))
        )
    # In a small contest, even a proven loser is among the first few. It needs a rank to stay.
    contenders = [
        row
        for row in rows
        if row.status is not Status.TORNDOWN and (row.overall_rank or row.submission_id not in weak)
    ]
    return leaders(contenders, settings.retirement.top_k)


def _stop_service(platform: Platform, report: Report, submission_id: str) -> None:
    def stop() -> None:
        with platform.registry.read() as session:
            submission = submissions.get(session, submission_id)
        if not is_idle(submission):
            raise Superseded(f"{submission_id} has moved on")
        remove_service(platform, submission, only_if=is_idle)
        with platform.registry.write() as session:
            entry = "its grace period is over, but it is among the best, so its artifacts are kept"
            logs.append(session, submission_id, entry)

    with platform.registry.read() as session:
        running = session.get(Service, submission_id) is not None
    if running:
        report.do(f"delete the service of {submission_id}, and keep its artifacts", stop)


def _expired(platform: Platform, session: Session, submission: Submission) -> bool:
    """The period runs from its last move, or from its last evaluation if that came later."""
    if not is_idle(submission):
        return False
    since = session.scalars(select(func.max(Event.at)).filter_by(submission_id=submission.id)).one()
    if evaluation := runs.current(session, Flow.EVALUATION, submission):
        since = max(since, evaluation.alive_at)
    return (now() - since).total_seconds() >= platform.settings.sweep.grace_seconds


def _tear_down(platform: Platform, submission_id: str) -> None:
    with platform.registry.write() as session:
        submission = submissions.get(session, submission_id)
        begun = runs.current(session, Flow.TEARDOWN, submission)
        if begun or not _expired(platform, session, submission):
            raise Superseded(f"{submission_id} has moved on")
        run = runs.bind(session, Flow.TEARDOWN, teardown.expiry_run_id(submission), submission)
    _finish(platform, run)


def _finish(platform: Platform, run: DagRun) -> None:
    for stage in _STAGES:
        # It is the next sweep that tries again.
        perform(Run(platform, run, stage), retried=False)
