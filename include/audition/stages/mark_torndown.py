"""End a teardown. The submission's record and its log stay."""

from audition.registry import runs, submissions
from audition.registry.tables import DagRun
from audition.schemas.flow import Flow
from audition.schemas.status import Status
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import always, recorded


@recorded(applies=always)
def mark_torndown(stage: StageContext) -> None:
    with stage.editing() as (session, submission):
        if submission.status is not Status.TORNDOWN:
            expired = runs.find(session, Flow.TEARDOWN, runs.expiry_run_id(submission))
            reason = "the end of its grace period" if expired else "a request to tear it down"
            submissions.move(session, submission, Status.TORNDOWN, reason)
        # With the stage's own end, since a retry would find the run over and leave that open.
        runs.end_stage(session, stage.run.id, stage.name)
        session.get_one(DagRun, stage.run.id).outcome = Status.TORNDOWN
