from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, text

from audition.errors import PlatformError
from audition.registry import (  # noqa: F401 - fill Base
    access_tables,
    arena_tables,
    audit_tables,
    competition_tables,
    database,
    disqualification_tables,
    erasure_tables,
    error_messages,
    live_tables,
    monitoring_tables,
    postgres,
    saved_chat_tables,
    submissions,
)
from audition.registry.database import SCHEMA_VERSION, VERSION_TABLE, RegistryDown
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


def test_a_check_tells_whether_a_write_could_go_through(registry, register, monkeypatch):
    monkeypatch.setattr(database, "_CHECK_SECONDS", 0.1)
    registry.check()
    with registry.write(), pytest.raises(RegistryDown, match="locked by another"):
        registry.check()
    registry.check()
    assert register()


def test_a_check_fails_on_a_registry_that_has_lost_its_tables(empty_registry):
    with pytest.raises(RegistryDown, match=VERSION_TABLE):
        empty_registry.check()


def test_writers_that_wait_leave_connections_for_readers(registry, register, monkeypatch):
    monkeypatch.setattr(database, "_SQLITE_WAIT_SECONDS", 2)
    monkeypatch.setattr(postgres, "WAIT_SECONDS", 2)
    pool, most = registry.engine.pool, []
    event.listen(pool, "checkout", lambda *_: most.append(pool.checkedout()))
    with registry.write(), ThreadPoolExecutor(40) as threads:
        errors = [each.exception() for each in [threads.submit(register) for _ in range(40)]]
    assert {(type(error), str(error)) for error in errors} == {
        (RegistryDown, error_messages.LOCKED)
    }
    assert max(most) <= 5
    assert register()
