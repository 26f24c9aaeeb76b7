"""Queueing for room for a stage's job, and running it."""

from collections.abc import Callable, Mapping
from functools import partial

from sqlalchemy.orm import Session

from audition.jobs.job import Job, Result
from audition.jobs.launch import Launcher
from audition.registry import capacity
from audition.registry.tables import ArtifactKind
from audition.schemas.record import ModelFacts
from audition.stages.shared.context import StageContext
from audition.stages.shared.waits import JobRoom, Waiting


def wait_for_job_room(
    stage: StageContext, name: str | None = None, to_build: str | None = None
) -> None:
    """A job is named, and sized, by its stage unless it has a `name` of its own."""
    with stage.editing() as (session, _):
        position = _request(stage, session, name or stage.name)
    if position:
        raise Waiting(stage, JobRoom(to_build=to_build))


def run_job(
    stage: StageContext,
    job: Job[Result],
    result: type[Result],
    deadline: float,
    *,
    name: str | None = None,
    source: ModelFacts | None = None,
    environment: Mapping[str, str] | None = None,
    renew: Callable[[Session], None] = lambda _: None,
) -> Result:
    """Calls `job.run()` in a subprocess or a pod."""
    name = name or stage.name

    def heartbeat() -> None:
        with stage.editing() as (session, _):
            _request(stage, session, name)
            renew(session)

    heartbeat()
    launcher = Launcher(
        stage.platform.runner,
        stage.platform.stores[ArtifactKind.MODEL],
        stage.run.submission_id,
        name,
        heartbeat,
        on_progress=partial(stage.log, echo=False),  # the runner logs all of its output
    )
    return launcher.run(job, result, deadline, source, environment)


def _request(stage: StageContext, session: Session, name: str) -> int:
    sizing, owner = stage.platform.sizing, stage.run.submission_id
    share = sizing.job(name)
    capacity.shrink(session, stage.holder, share)  # the stage's last job may have needed a GPU
    wanted = capacity.for_job(stage.holder, owner, share)
    return capacity.request(session, sizing.budget, wanted).position
