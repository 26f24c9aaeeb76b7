"""Acting on the word of a service, which read every byte, that an artifact is corrupt."""

import json

from audition.artifacts.manifest import stored_manifest
from audition.artifacts.needed import Stores, needed
from audition.errors import AuditionError
from audition.registry import artifacts, logs
from audition.registry.database import Database
from audition.registry.tables import Artifact, ArtifactKind, Service, Submission


def mark_if_corrupt(
    registry: Database, stores: Stores, submission: Submission, error: AuditionError
) -> None:
    """Whoever claims the artifact next builds it again."""
    for kind in ArtifactKind:
        key = needed(submission, kind).key
        with registry.read() as session:
            artifact, service = session.get(Artifact, key), session.get(Service, submission.id)
        prefix = artifact.prefix if artifact else None
        if not (prefix and service and prefix.rstrip("/") in json.dumps(service.definition)):
            continue  # it has been replaced since the service started
        manifest = stored_manifest(stores[kind], prefix)
        if manifest is None or manifest.fingerprint == error.subject:
            with registry.write() as session:
                artifacts.mark_corrupt(session, key, prefix)
                entry = f"the artifact {prefix} is corrupt, and will not be used again"
                logs.append_once(session, submission.id, entry, "WARNING")
