import pytest

from audition.registry import submissions
from audition.registry.database import Database
from audition.schemas.spec import Spec


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.cluster)])
def empty_registry(request, tmp_path):
    if request.param == "sqlite":
        database = Database(f"sqlite:///{tmp_path / 'registry.db'}")
    else:
        database = Database(request.getfixturevalue("new_database")())
    yield database
    database.engine.dispose()


@pytest.fixture
def registry(empty_registry):
    empty_registry.migrate()
    return empty_registry


@pytest.fixture
def register(registry):
    def register(repo="a/b", token=None):
        with registry.write() as session:
            return submissions.register(session, Spec(model_repo=repo), "someone", token).id

    return register
