"""Quantize and tensorize: build an artifact once, however many submissions want it."""

from dataclasses import dataclass
from functools import partial

from audition.artifacts.manifest import Manifest, artifact_key, stored_manifest
from audition.artifacts.tensor_errors import stored_worst
from audition.errors import PlatformError
from audition.pipeline.jobs import room_for_job, run_job
from audition.pipeline.messages import TOKEN_VARIABLE, BuildJob
from audition.pipeline.stage import Run, Stage
from audition.registry import artifacts, tokens
from audition.registry.tables import Artifact, ArtifactState, Kind, Submission
from audition.submission.record import ModelFacts, Quantization


@dataclass(frozen=True)
class Wanted:
    """An artifact that a submission needs."""

    kind: Kind
    repo: str
    facts: ModelFacts
    key: str


def wanted(submission: Submission, kind: Kind) -> Wanted:
    spec = submission.spec
    if kind is Kind.MODEL:
        repo, facts, scheme = spec.model_repo, submission.model, str(spec.scheme)
    else:
        repo, facts, scheme = spec.reward_repo or "", submission.reward, "reward"
    if facts is None:
        raise PlatformError(f"{submission.id} has not been through preflight. Redeploy it.")
    return Wanted(kind, repo, facts, artifact_key(facts.revision, scheme))


def _claim(run: Run, kind: Kind) -> tuple[Wanted, Artifact]:
    with run.editing() as (session, submission):
        want = wanted(submission, kind)
        return want, artifacts.claim(session, want.key, kind, submission.id, run.holder)


def _intact(run: Run, kind: Kind, prefix: str | None) -> Manifest | None:
    return stored_manifest(run.platform.stores[kind], prefix) if prefix else None


def _turn_to_build(kind: Kind, run: Run) -> str | None:
    want, artifact = _claim(run, kind)
    if artifact.state is ArtifactState.READY:
        if _intact(run, kind, artifact.prefix):
            return None
        run.log(f"the artifact {want.key} is damaged, and will be built again", "WARNING")
        with run.editing() as (session, _):
            artifacts.condemn(session, want.key, artifact.prefix)
        _, artifact = _claim(run, kind)
    if artifact.holder != run.holder:
        return f"another run, which is {artifact.state} the same artifact"
    return room_for_job(run)


def _build(kind: Kind, run: Run) -> None:
    want, artifact = _claim(run, kind)
    manifest = (
        _intact(run, kind, artifact.prefix) if artifact.state is ArtifactState.READY else None
    )
    reused = manifest is not None
    if manifest:
        run.log(f"reusing the artifact {artifact.prefix}")
    else:
        manifest = _build_afresh(run, want)
    if kind is Kind.MODEL:
        worst = stored_worst(run.platform.stores[kind], _claim(run, kind)[1].prefix)
        with run.editing() as (_, submission):
            # Preflight could only estimate the parameters of a pickle.
            submission.model = want.facts.model_copy(update={"parameters": manifest.parameters})
            submission.quantization = Quantization(
                scheme=manifest.scheme,
                source_bytes=manifest.source_bytes,
                bytes=manifest.bytes,
                reused=reused,
                worst_tensors=worst,
            )


def _build_afresh(run: Run, want: Wanted) -> Manifest:
    settings, store = run.platform.settings, run.platform.stores[want.kind]
    with run.editing() as (session, submission):
        prefix, left = artifacts.begin_build(session, want.key, run.holder)
    try:
        store.prepare()
        if left:
            store.delete(left)
        token = tokens.unseal(settings, submission.hub_token)
        job = BuildJob(
            kind="quantize" if want.kind is Kind.MODEL else "tensorize",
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
            environment={TOKEN_VARIABLE: token} if token else {},
            renew=lambda session: artifacts.renew(session, want.key, run.holder),
        )
        if _intact(run, want.kind, prefix) != manifest:
            raise PlatformError("The store does not hold the files that the job reported.")
        with run.platform.registry.write() as session:
            artifacts.publish(session, want.key, run.holder)
    except BaseException:
        store.delete(prefix)
        with run.platform.registry.write() as session:
            artifacts.forget(session, want.key, run.holder)
        raise
    run.log(f"stored {manifest.bytes / 1e6:,.0f} MB as {prefix}")
    return manifest


QUANTIZE = Stage("quantize", partial(_build, Kind.MODEL), partial(_turn_to_build, Kind.MODEL))
TENSORIZE = Stage("tensorize", partial(_build, Kind.REWARD), partial(_turn_to_build, Kind.REWARD))
