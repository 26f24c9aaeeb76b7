"""Write the definition of the submission's service."""

from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import recorded


@recorded()
def template(stage: StageContext) -> None:
    with stage.editing() as (session, submission):
        stage.platform.services.define(session, submission)
    stage.log(f"defined the service {submission.service_name}")
