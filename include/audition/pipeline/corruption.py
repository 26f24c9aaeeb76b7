"""Acting on the word of a service or a job, which read every byte, that an artifact is damaged."""

import json

from audition.artifacts.manifest import stored_manifest
from audition.errors import AuditionError, ErrorCode
from audition.pipeline.builds import wanted
from audition.pipeline.platform import Platform
from audition.registry import artifacts, logs
from audition.registry.tables import Artifact, ArtifactKind, Service, Submission


def condemn_damaged(platform: Platform, submission: Submission, death: AuditionError) -> bool:
    """Whether it died of a damaged artifact. Whoever claims that next builds it again."""
    if death.code != ErrorCode.ARTIFACT_CORRUPT:
        return False
    for kind in ArtifactKind:
        key = wanted(submission, kind).key
        with platform.registry.read() as session:
            artifact, service = session.get(Artifact, key), session.get(Service, submission.id)
        prefix = artifact.prefix if artifact else None
        if not (prefix and service and prefix.rstrip("/") in json.dumps(service.manifest)):
            continue  # it has been replaced since the service started
        manifest = stored_manifest(platform.stores[kind], prefix)
        if manifest is None or manifest.fingerprint == death.subject:
            with platform.registry.write() as session:
                artifacts.mark_corrupt(session, key, prefix)
                entry = f"the artifact {prefix} is damaged, and will not be used again"
                logs.append_once(session, submission.id, entry, "WARNING")
    return True
