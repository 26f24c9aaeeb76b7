import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from audition.errors import PlatformError
from audition.registry import access_tables, arena_tables, submissions  # noqa: F401 - fill Base
from audition.registry.database import SCHEMA_VERSION, VERSION_TABLE
from audition.registry.tables import Base


def test_migrations_build_the_tables_that_the_code_uses(registry):
    assert registry.version() == SCHEMA_VERSION
    with registry.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, Base.metadata) == []


def test_migrating_again_keeps_the_data(registry, register):
    id_ = register()
    registry.migrate()
    with registry.read() as session:
        assert submissions.get(session, id_).created_at.utcoffset().total_seconds() == 0


def test_a_later_schema_is_left_alone(registry):
    with registry.write() as session:
        session.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(PlatformError, match="later Audition"):
        registry.migrate()
