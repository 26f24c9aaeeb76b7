"""How far the running stages are, and how long those in a queue may still wait."""

from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.registry import capacity, runs
from audition.registry.tables import DagRun, Reservation, StageRun
from audition.system.progress import Activity, WorkDone

_JOB_STAGES = ("quantize", "tensorize", "m_eval", "safety")
_RECENT_JOBS = 20


def note(session: Session, run: int, name: str, work: WorkDone) -> None:
    """A stage may do two things at once, as when it downloads one file and quantizes another."""
    stage = session.get(StageRun, (run, name))
    if stage and not stage.ended_at:
        going = (stage.progress or {}) | {work.activity.value: work.model_dump(mode="json")}
        stage.progress = {key: each for key, each in going.items() if each["done"] < each["total"]}


def work_in(stored: dict[str, Any] | None) -> list[WorkDone]:
    return [WorkDone.model_validate(each) for each in (stored or {}).values()]


def in_queues(session: Session) -> dict[str, WorkDone]:
    """By submission. A service's wait has no time: it ends when another is retired."""
    everyone = capacity.reservations(session)
    waits = _waits_of_jobs(session, [row for row in everyone if row.granted and not row.service])
    lengths: Counter[bool] = Counter()
    found = {}
    for row in everyone:
        if not row.granted:
            lengths[bool(row.service)] += 1
            place = lengths[bool(row.service)]
            total, left = max(place, row.first_place or 0), None if row.service else next(waits)
            if row.submission_id and row.submission_id not in found:
                found[row.submission_id] = WorkDone(
                    activity=Activity.QUEUE, done=total - place, total=total, seconds_left=left
                )
    return found


def _waits_of_jobs(session: Session, running: list[Reservation]) -> Iterator[float | None]:
    """For each place in turn, if each job takes the first free room, for the usual time."""
    usual = _usual_seconds(session)
    known = (_seconds_left(session, row) for row in running)
    ends = [end for each in known if (end := usual if each is None else each) is not None]
    while True:
        ends.sort()
        yield ends[0] if ends else None
        ends = ends[1:] + ([ends[0] + usual] if ends and usual is not None else [])


def _seconds_left(session: Session, job: Reservation) -> float | None:
    theirs = (
        select(DagRun, StageRun).join(StageRun).where(DagRun.submission_id == job.submission_id)
    )
    times = [
        work.seconds_left
        for run, stage in session.execute(theirs.where(StageRun.ended_at.is_(None)))
        if runs.holder(run, stage.name) == job.holder
        for work in work_in(stage.progress)
    ]
    return max((each for each in times if each is not None), default=None)


def _usual_seconds(session: Session) -> float | None:
    ended = select(StageRun.started_at, StageRun.ended_at).where(
        StageRun.name.in_(_JOB_STAGES), StageRun.ended_at.is_not(None), StageRun.error.is_(None)
    )
    recent = session.execute(ended.order_by(StageRun.run.desc()).limit(_RECENT_JOBS))
    seconds = [(end - start).total_seconds() for start, end in recent if end]
    return median(seconds) if seconds else None
