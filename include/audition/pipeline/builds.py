"""Building an artifact once, however many submissions want it."""

from dataclasses import dataclass
from functools import partial

from audition.artifacts.manifest import Manifest, artifact_key, stored_manifest
from audition.errors import PlatformError
from audition.pipeline.jobs import room_for_job, run_job
from audition.pipeline.messages import TOKEN_VARIABLE, BuildJob
from audition.pipeline.platform import Platform
from audition.pipeline.stage import Run, Stage
from audition.registry import artifacts, tokens
from audition.registry.tables import Artifact, ArtifactKind, ArtifactState, Submission
from audition.schemas.record import ModelFacts


@dataclass(frozen=True)
class Wanted:
    """An artifact that a submission needs."""

    kind: ArtifactKind
    repo: str
    facts: ModelFacts
    key: str


def wanted(submission: Submission, kind: ArtifactKind) -> Wanted:
    spec = submission.spec
    if kind is ArtifactKind.MODEL:
        repo, facts, scheme = spec.model_repo, submission.model, str(spec.scheme)
    else:
        repo, facts, scheme = spec.reward_repo or "", submission.reward, "reward"
    if facts is None:
        raise PlatformError(f"{submission.id} has not been through preflight. Redeploy it.")
    return Wanted(kind, repo, facts, artifact_key(facts.revision, scheme))


def whole(platform: Platform, want: Wanted) -> tuple[Artifact, Manifest] | None:
    """The artifact, if it is ready and all of its files are there."""
    with platform.registry.read() as session:
        artifact = artifacts.ready(session, want.key)
    if artifact is None or artifact.prefix is None:
        return None
    manifest = stored_manifest(platform.stores[want.kind], artifact.prefix)
    return (artifact, manifest) if manifest else None


def token_for_job(run: Run) -> dict[str, str]:
    """Empty once the submission has left `pending`."""
    token = tokens.unseal(run.platform.settings, run.submission().hub_token)
    return {TOKEN_VARIABLE: token} if token else {}


def _claim(run: Run, kind: ArtifactKind) -> tuple[Wanted, Artifact]:
    with run.editing() as (session, submission):
        want = wanted(submission, kind)
        return want, artifacts.claim(session, want.key, kind, submission.id, run.holder)


def turn_to_build(kind: ArtifactKind, run: Run) -> str | None:
    want, artifact = _claim(run, kind)
    if artifact.state is ArtifactState.READY:
        if whole(run.platform, want):
            return None
        run.log(f"the artifact {want.key} is damaged, and will be built again", "WARNING")
        with run.editing() as (session, _):
            artifacts.mark_corrupt(session, want.key, artifact.prefix)
        _, artifact = _claim(run, kind)
    if artifact.holder != run.holder:
        return f"another run, which is {artifact.state} the same artifact"
    return room_for_job(run)


def build(kind: ArtifactKind, run: Run) -> tuple[Manifest, str, bool]:
    """The artifact's manifest and prefix, and whether it was there already."""
    want, _ = _claim(run, kind)
    if found := whole(run.platform, want):
        artifact, manifest = found
        run.log(f"reusing the artifact {artifact.prefix}")
        return manifest, str(artifact.prefix), True
    return *_build_afresh(run, want), False


def _build_afresh(run: Run, want: Wanted) -> tuple[Manifest, str]:
    settings, store = run.platform.settings, run.platform.stores[want.kind]
    with run.editing() as (session, submission):
        prefix, left = artifacts.begin_build(session, want.key, run.holder)
    try:
        store.prepare()
        if left:
            store.delete(left)
        job = BuildJob(
            kind="quantize" if want.kind is ArtifactKind.MODEL else "tensorize",
            hub_endpoint=settings.hub_endpoint,
            repo=want.repo,
            revision=want.facts.revision,
            store=store.uri(),
            prefix=prefix,
            scheme=submission.spec.scheme,
        )
        manifest = run_job(
            run,
            job,
            Manifest,
            settings.deadlines.build_seconds,
            source=want.facts,
            environment=token_for_job(run),
            renew=lambda session: artifacts.renew(session, want.key, run.holder),
        )
        if stored_manifest(store, prefix) != manifest:
            raise PlatformError("The store does not hold the files that the job reported.")
        with run.platform.registry.write() as session:
            artifacts.publish(session, want.key, run.holder)
    except BaseException:
        store.delete(prefix)
        with run.platform.registry.write() as session:
            artifacts.forget(session, want.key, run.holder)
        raise
    run.log(f"stored {manifest.bytes / 1e6:,.0f} MB as {prefix}")
    return manifest, prefix


def _tensorize(run: Run) -> None:
    build(ArtifactKind.REWARD, run)


TENSORIZE = Stage("tensorize", _tensorize, partial(turn_to_build, ArtifactKind.REWARD))
