import pytest

from tests.registry.conftest import empty_registry, registry  # noqa: F401
from tests.support.arena import ArenaBuilder


@pytest.fixture
def arena(registry):  # noqa: F811
    return ArenaBuilder(registry)
