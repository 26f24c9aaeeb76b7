"""Connections, transactions and the schema's version."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, NullPool, create_engine, event, exc, inspect, make_url, text
from sqlalchemy.orm import Session

from audition.errors import InputError, PlatformError
from audition.registry import error_messages, postgres

SCHEMA_VERSION = "0028"
# Not Alembic's default, so that the registry may share a database with another application.
VERSION_TABLE = "audition_version"

_SQLITE_WAIT_SECONDS = 60  # it keeps no queue, so a writer can be passed over many times
_MIGRATION_WAIT_SECONDS = 90
_CHECK_SECONDS = 3
# Of a process's connections, those that may wait for the lock. The others stay free for reads.
_WRITERS = 5


class RegistryDown(PlatformError):
    """It may well be back in a moment."""


@dataclass
class _Connections:
    """What one process has for one URL."""

    engine: Engine
    # For checks: a pooled connection may be taken, or be waiting on a server that has frozen.
    unpooled: Engine
    writers: threading.Semaphore
    checking: threading.Lock = field(default_factory=threading.Lock)
    checked_at: float = float("-inf")
    problem: str | None = None


@cache
def _connections(url: str) -> _Connections:
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise InputError("database_url should look like postgresql://user:pw@host/name.") from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return _Connections(
            postgres.engine_for(parsed, 10, pool_pre_ping=True),
            postgres.engine_for(parsed, _CHECK_SECONDS, poolclass=NullPool),
            threading.Semaphore(_WRITERS),
        )
    if parsed.get_backend_name() != "sqlite":
        raise InputError("database_url must name a PostgreSQL or SQLite database.")
    return _Connections(
        _sqlite_engine(parsed, _SQLITE_WAIT_SECONDS),
        _sqlite_engine(parsed, _CHECK_SECONDS, poolclass=NullPool),
        # SQLite's waiters sleep ever longer while newcomers pass them, so ours queue here instead.
        threading.Semaphore(1),
    )


def _sqlite_engine(url: URL, wait_seconds: int, **pooling: Any) -> Engine:
    engine = create_engine(
        url, hide_parameters=True, connect_args={"timeout": wait_seconds}, **pooling
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.isolation_level = None  # the driver's own BEGIN comes too late to lock
        for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


class Database:
    def __init__(self, url: str, info: Mapping[str, Any] | None = None) -> None:
        """Every session is given `info`."""
        self.url = url
        self._info = dict(info or {})
        self._shared = _connections(url)
        self.engine = self._shared.engine
        self.is_sqlite = self.engine.dialect.name == "sqlite"

    def read(self) -> AbstractContextManager[Session]:
        return self._session(self.engine)

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """A read whose statements all see one moment, however long it takes. No writer waits."""
        with self.read() as session:
            repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            session.execute(text("BEGIN" if self.is_sqlite else repeatable))
            yield session

    def write(self) -> AbstractContextManager[Session]:
        """One writer at a time, so that whatever a transaction reads holds until it commits.

        On PostgreSQL, a write that stalls or runs long is ended: see `postgres` for the limits.
        """
        return self._write(_SQLITE_WAIT_SECONDS if self.is_sqlite else postgres.WAIT_SECONDS)

    def check(self) -> None:
        """Raises RegistryDown, within a few seconds, if a write could not go through now."""
        shared, asked_at = self._shared, time.monotonic()
        with shared.checking:
            # Those who ask during a check share its result, so a flood takes one connection.
            if shared.checked_at < asked_at:
                shared.problem = self._try_a_write()
                shared.checked_at = time.monotonic()
            if shared.problem:
                raise RegistryDown(shared.problem)

    def version(self) -> str | None:
        """None for a database that is empty, and that could be migrated."""
        with self.read() as session:
            if inspect(session.connection()).has_table(VERSION_TABLE):
                found: str | None = session.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
                return found
            if not (self.is_sqlite or postgres.may_create_tables(session)):
                schema = self.engine.dialect.default_schema_name
                raise RegistryDown(error_messages.missing_create(self.engine, schema))
            return None

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        if (self.version() or "") > SCHEMA_VERSION:
            raise PlatformError("The registry was written by a later Audition. Upgrade this one.")
        with self._write(_MIGRATION_WAIT_SECONDS, limited=False) as session:
            config = Config(attributes={"connection": session.connection()})
            scripts = str(Path(__file__).with_name("migrations"))
            config.set_main_option("script_location", scripts.replace("%", "%%"))
            command.upgrade(config, "head")

    @contextmanager
    def _session(self, engine: Engine) -> Iterator[Session]:
        try:
            with Session(engine, expire_on_commit=False, info=self._info) as session:
                if not self.is_sqlite:
                    event.listen(session, "do_orm_execute", postgres.let_streams_idle)
                yield session
        except exc.TimeoutError:
            raise RegistryDown(
                "All of this process's connections to the registry are busy."
            ) from None
        except exc.DBAPIError as error:
            if explanation := error_messages.explain(error, engine):
                raise RegistryDown(explanation) from None
            raise

    @contextmanager
    def _write(self, wait_seconds: float, limited: bool = True) -> Iterator[Session]:
        asked_at = time.monotonic()
        if not self._shared.writers.acquire(timeout=wait_seconds):
            raise RegistryDown(error_messages.LOCKED)
        try:
            with self.read() as session, self._reporting_lock_timeout(limited), session.begin():
                self._lock(session, wait_seconds - (time.monotonic() - asked_at), limited)
                yield session
        finally:
            self._shared.writers.release()

    def _lock(self, session: Session, wait_seconds: float, limited: bool = True) -> None:
        if self.is_sqlite:
            session.execute(text(f"PRAGMA busy_timeout = {max(1, round(wait_seconds)) * 1000}"))
            session.execute(text("BEGIN IMMEDIATE"))
        else:
            postgres.lock(session, wait_seconds, limited)

    @contextmanager
    def _reporting_lock_timeout(self, limited: bool) -> Iterator[None]:
        """The server's own word of why it hung up is often lost with the connection."""
        began = time.monotonic()
        try:
            yield
        except exc.DBAPIError as error:
            seconds = time.monotonic() - began
            if limited and error.connection_invalidated and seconds >= postgres.IDLE_WRITE_SECONDS:
                raise RegistryDown(
                    f"This process's write to the registry was still unfinished after {seconds:.0f}"
                    " s, and was cut off so that others could write. Try again."
                ) from None
            raise

    def _try_a_write(self) -> str | None:
        """What stood in its way."""
        try:
            with self._session(self._shared.unpooled) as session:
                self._lock(session, _CHECK_SECONDS)
                session.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = version_num"))
                # Nearly every write needs this table, which someone may have locked.
                session.execute(text("UPDATE submissions SET id = id WHERE 1 = 0"))
                if self.is_sqlite:
                    # Only a page that is really written shows a full disk.
                    session.execute(text("PRAGMA user_version = 0"))
                    session.commit()
        except RegistryDown as error:
            return str(error)
        return None
