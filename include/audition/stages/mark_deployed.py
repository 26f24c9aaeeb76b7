"""Make the submission `deployed`. It answers its owner, but is not yet admitted."""

from audition.errors import PlatformError
from audition.lifecycle import actions
from audition.schemas.status import ACTIVE, Status
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import recorded


@recorded(applies=lambda submission: submission.status in ACTIVE)
def mark_deployed(stage: StageContext) -> None:
    submission = stage.submission()
    if submission.stress is None:  # as when someone marks that task as successful
        raise PlatformError("The stress check has not run. Clear `stress_check`, or redeploy.")
    if submission.status is Status.PENDING:
        # A worker that was killed may have left a build's pod, and the Hub token with it.
        stage.platform.runner.clean(stage.run.submission_id)
    with stage.editing() as (session, submission):
        if submission.status is Status.PENDING:
            actions.mark_deployed(session, submission)
