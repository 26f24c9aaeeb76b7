from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from audition.errors import PlatformError
from audition.registry import artifacts
from audition.registry.tables import Artifact, ArtifactKind, ArtifactState, now


def claim(registry, id_):
    with registry.write() as session:
        artifacts.claim(session, "key", id_)
        return artifacts.lease_to_build(session, "key", ArtifactKind.MODEL, holder=id_)


def build(registry, id_):
    claim(registry, id_)
    with registry.write() as session:
        prefix, _ = artifacts.begin_build(session, "key", id_)
        artifacts.publish(session, "key", id_)
    return prefix


def release(registry, id_):
    with registry.write() as session:
        return [artifact.prefix for artifact in artifacts.release(session, id_, f"down-{id_}")]


def test_of_many_at_once_one_builds(registry, register):
    ids = [register() for _ in range(5)]
    with ThreadPoolExecutor(5) as pool:
        holders = {artifact.holder for artifact in pool.map(lambda i: claim(registry, i), ids)}
    assert len(holders) == 1


def test_a_lapsed_lease_passes_on_and_its_holder_cannot_publish(registry, register):
    first, second = register(), register()
    claim(registry, first)
    with registry.write() as session:
        abandoned, _ = artifacts.begin_build(session, "key", first)
        session.get_one(Artifact, "key").lease_ends_at = now() - timedelta(seconds=1)
    assert claim(registry, second).holder == second
    with registry.write() as session:
        fresh, left = artifacts.begin_build(session, "key", second)
        assert left == abandoned != fresh
        with pytest.raises(PlatformError, match="passed to another"):
            artifacts.publish(session, "key", first)


def test_an_artifact_goes_with_its_last_user(registry, register):
    first, second = register(), register()
    prefix = build(registry, first)
    assert claim(registry, second).state is ArtifactState.READY
    assert release(registry, first) == []
    assert release(registry, second) == [prefix]
    assert release(registry, second) == [prefix], "an interrupted deletion is taken up again"


def test_a_new_user_waits_for_a_deletion_and_then_builds_afresh(registry, register):
    first, second = register(), register()
    old = build(registry, first)
    release(registry, first)
    assert claim(registry, second).state is ArtifactState.DELETING
    with registry.write() as session:
        artifacts.forget(session, "key", f"down-{first}")
    assert build(registry, second) != old
