"""Taking a submission down. Its record and its log stay."""

from audition.pipeline.jobs import jobs_prefix
from audition.pipeline.platform import Platform
from audition.pipeline.services import remove_service
from audition.pipeline.stage import Run, Stage, always
from audition.registry import artifacts, submissions
from audition.registry.tables import Artifact, ArtifactKind, Submission
from audition.schemas.status import Status


def expiry_run_id(submission: Submission) -> str:
    """For the teardown that nobody asked for. The sweep does it itself, with no DAG run."""
    return f"{submission.id}__expiry_{submission.attempt}"


def _delete_service(run: Run) -> None:
    submission = run.submission()
    found = remove_service(run.platform, submission, only_if=always)
    name = submission.service_name
    run.log(f"deleted the service {name}" if found else f"found no service {name}, skipping")


def _delete_artifacts(run: Run) -> None:
    platform = run.platform
    with run.editing() as (session, submission):
        claimed = artifacts.claimed_by(session, submission.id)
        doomed = artifacts.release(session, submission.id, run.holder)
    for key in sorted(set(claimed) - {artifact.key for artifact in doomed}):
        run.log(f"leaving the artifact {key} to the submissions that still use it")
    for artifact in doomed:
        for key in erase(platform, artifact, run.holder):
            run.log(f"deleted {key}")
    run.submission()  # that took a while, and a redeploy's jobs must be spared
    platform.stores[ArtifactKind.MODEL].delete(jobs_prefix(submission.id))
    platform.runner.clean(submission.id)


def erase(platform: Platform, artifact: Artifact, holder: str) -> list[str]:
    """Delete an artifact that `holder` has leased for it: its files, and only then its row."""
    keys = platform.stores[artifact.kind].delete(artifact.prefix) if artifact.prefix else []
    with platform.registry.write() as session:
        artifacts.forget(session, artifact.key, holder)
    return keys


def _mark_torndown(run: Run) -> None:
    with run.editing() as (session, submission):
        if submission.status is not Status.TORNDOWN:
            expired = run.binding.run_id == expiry_run_id(submission)
            reason = "the end of its grace period" if expired else "a request to tear it down"
            submissions.move(session, submission, Status.TORNDOWN, reason)


DELETE_SERVICE = Stage("delete_service", _delete_service, applies=always)
DELETE_ARTIFACTS = Stage("delete_artifacts", _delete_artifacts, applies=always)
MARK_TORNDOWN = Stage("mark_torndown", _mark_torndown, applies=always)
