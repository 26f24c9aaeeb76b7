"""Deleting an artifact."""

from audition.artifacts.needed import Stores
from audition.registry import artifacts
from audition.registry.database import Database
from audition.registry.tables import Artifact


def erase(registry: Database, stores: Stores, artifact: Artifact, holder: str) -> list[str]:
    """One that `holder` has leased for it: its files, which are returned, and only then its row."""
    keys = stores[artifact.kind].delete(artifact.prefix) if artifact.prefix else []
    with registry.write() as session:
        artifacts.forget(session, artifact.key, holder)
    return keys
