"""Release the submission's service."""

from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import always, recorded


@recorded(applies=always)
def delete_service(stage: StageContext) -> None:
    submission = stage.submission()
    found = stage.platform.services.release(submission, only_if=always)
    name = submission.service_name
    stage.log(f"deleted the service {name}" if found else f"found no service {name}, skipping")
