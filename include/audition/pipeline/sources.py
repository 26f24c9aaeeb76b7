"""What a redeploy does about a source that has changed or gone since preflight pinned it."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.checkpoints.source import FolderSource, Source, require_readable_weights
from audition.errors import AuditionError, InputError
from audition.pipeline.builds import Wanted, wanted, whole
from audition.pipeline.stage import Run
from audition.registry import artifacts, submissions
from audition.registry.database import Database
from audition.registry.tables import ArtifactKind, Event, Submission
from audition.schemas.record import ModelFacts
from audition.schemas.repo import is_folder
from audition.schemas.status import Status

_ROLES = {ArtifactKind.MODEL: "model", ArtifactKind.REWARD: "reward model"}


class SourceChanged(InputError):
    """Its votes and scores are for other weights."""


def check_folders(registry: Database, submission_id: str) -> None:
    """Refuse a redeploy before it takes a live model down. Preflight checks again.

    It reads every byte of the folders, so call it outside any transaction.
    """
    with registry.read() as session:
        submission = submissions.get(session, submission_id)
        if not _was_deployed(session, submission):
            return
        pinned = [wanted(submission, kind) for kind in ArtifactKind if _pinned(submission, kind)]
        built = {want.key for want in pinned if artifacts.ready(session, want.key)}
    for want in (want for want in pinned if is_folder(want.repo)):
        try:
            source = FolderSource(Path(want.repo))
            require_readable_weights(source)
        except InputError as error:
            if want.key not in built:
                raise _both_gone(want, error) from None
        else:
            _require_unchanged(submission, want, source)


def source_or_facts(
    run: Run, kind: ArtifactKind, open_at: Callable[[str | None], Source]
) -> Source | ModelFacts:
    """The source, or else what is known of it, where its whole artifact can stand in for it.

    Only a submission whose own preflight once read that revision has its facts. So naming a repo
    and a commit is no way to reach the artifact of somebody who had access.
    """
    submission = run.submission()
    if not _pinned(submission, kind):
        return open_at(None)
    want = wanted(submission, kind)
    try:
        source = open_at(want.facts.revision)  # wherever the branches have moved since
        require_readable_weights(source)
    except AuditionError as error:
        return _fall_back_on_artifact(run, want, error)
    with run.platform.registry.read() as session:
        deployed = _was_deployed(session, submission)
    if deployed:
        _require_unchanged(submission, want, source)
    return source


def _fall_back_on_artifact(run: Run, want: Wanted, error: AuditionError) -> ModelFacts:
    with run.editing() as (session, _):
        if artifacts.ready(session, want.key):  # so that nobody's teardown takes it now
            artifacts.claim(session, want.key, want.kind, run.submission_id, run.holder)
    gone = isinstance(error, InputError)  # anything else is an outage
    if not whole(run.platform, want):
        raise _both_gone(want, error) if gone else error
    role = _ROLES[want.kind]
    run.log(f"the {role}'s source cannot be read, so its artifact is used. {error}", "WARNING")
    return want.facts.model_copy(update={"private": True}) if gone else want.facts


def _pinned(submission: Submission, kind: ArtifactKind) -> ModelFacts | None:
    return submission.model if kind is ArtifactKind.MODEL else submission.reward


def _was_deployed(session: Session, submission: Submission) -> bool:
    """One that never was has no votes or scores, so its folder may be mended and tried again."""
    deployed = select(Event.id).filter_by(submission_id=submission.id, status=Status.DEPLOYED)
    return session.scalar(deployed.limit(1)) is not None


def _require_unchanged(submission: Submission, want: Wanted, source: Source) -> None:
    if source.revision != want.facts.revision:
        raise SourceChanged(
            f"The files of {submission.id}'s {_ROLES[want.kind]} have changed since it was "
            "deployed, and its votes and scores are for the old ones. Submit them anew, or put "
            "the old files back and redeploy. A .json or .txt file that was added counts too."
        )


def _both_gone(want: Wanted, error: AuditionError) -> InputError:
    return InputError(
        f"The {_ROLES[want.kind]}'s source can no longer be read, and its artifact is gone too. "
        f"{error} Restore the source and redeploy, or submit it anew."
    )
