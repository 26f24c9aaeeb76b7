"""Writers that stall, on a real PostgreSQL, with the limits cut to a second or two."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from alembic import command
from sqlalchemy import text

from audition.registry import keys, postgres
from audition.registry.database import Database, RegistryDown
from audition.schemas.role import Role
from audition.settings import Settings
from tests.support.gateway import Gateway
from tests.support.servers import eventually

pytestmark = pytest.mark.cluster

_WRITER = """
import os, signal, sys, threading
from sqlalchemy import text
from audition.registry import keys, postgres
from audition.registry.database import Database, RegistryDown
from audition.schemas.role import Role

def stop():
    os.kill(os.getpid(), signal.SIGSTOP)

postgres.IDLE_WRITE_SECONDS = 2
try:
    with Database(sys.argv[1]).write() as session:
        keys.create(session, "stalled", Role.VOTER)
        print("locked", flush=True)
        exec(sys.argv[2])
except RegistryDown as error:
    print(error)
"""
_STALLS = {
    "stopped": "stop()",
    "in one long statement": "session.execute(text('SELECT pg_sleep(600)'))",
    "in many short ones": "while True: session.execute(text('SELECT pg_sleep(0.1)'))",
    "stopped with rows unread": (
        "threading.Timer(0.2, stop).start()\n"
        "session.execute(text('SELECT pg_sleep(0.0001), repeat(chr(65), 9999) "
        "FROM generate_series(1, 100000)'))"
    ),
}
_LOCKS = (
    f"SELECT pg_advisory_xact_lock({postgres.WRITE_LOCK})",
    "LOCK TABLE submissions IN SHARE MODE",  # as CREATE INDEX does
)


@pytest.fixture
def url(new_database, monkeypatch):
    for limit, seconds in {"WAIT": 1, "IDLE_WRITE": 2}.items():
        monkeypatch.setattr(postgres, f"{limit}_SECONDS", seconds)
    url = new_database()
    Database(url).migrate()
    yield url
    Database(url).engine.dispose()


def writes(registry, name):
    try:
        with registry.write() as session:
            return keys.create(session, name, Role.VOTER)
    except RegistryDown:
        return None


@pytest.mark.parametrize("stall", _STALLS)
def test_a_stalled_writer_is_cut_off_and_told_so(url, stall, monkeypatch):
    # The server ends an idle one by itself.
    monkeypatch.setattr(postgres, "WRITE_SECONDS", 600 if stall == "stopped" else 3)
    registry, script = Database(url), [sys.executable, "-c", _WRITER, url, _STALLS[stall]]
    with subprocess.Popen(script, stdout=subprocess.PIPE, text=True) as writer:
        try:
            assert writer.stdout.readline() == "locked\n"
            eventually(lambda: writes(registry, "patient"), 30)
            writer.send_signal(signal.SIGCONT)
            assert "was cut off so that others could write" in writer.communicate(timeout=60)[0]
        finally:
            writer.kill()
    with registry.read() as session:
        assert keys.named(session, "stalled") is None
    registry.check()


@pytest.mark.parametrize("lock", _LOCKS)
def test_callers_get_503_while_a_stranger_holds_a_lock(url, lock, monkeypatch):
    monkeypatch.setattr(postgres, "WRITE_SECONDS", 0)
    # With no time allowed, the gateway's writes in the background would end the test's own.
    monkeypatch.setattr("audition.gateway.state._repeat", lambda *_: None)
    with Gateway(Settings(database_url=url)) as gateway, ExitStack() as held:
        gateway.key("ann")
        stranger = held.enter_context(gateway.state.registry.engine.connect())
        stranger.execute(text(lock))
        body = {"model_repo": "a/b"}
        gateway.call("ann", "POST", "/api/v1/submissions", 503, json=body)
        with pytest.raises(RegistryDown, match="locked by another"):
            gateway.state.registry.check()
        stranger.commit()  # it was not ours to end
        assert gateway.call("ann", "POST", "/api/v1/submissions", json=body).ok


def test_a_read_that_idles_is_ended_but_not_an_export(url, monkeypatch):
    monkeypatch.setattr(postgres, "IDLE_SECONDS", 2)
    Database(url).engine.dispose()  # so that each connection is made with that
    numbers = text("SELECT generate_series(1, 30)")
    with Database(url).read() as export:
        rows = export.execute(numbers.execution_options(yield_per=10))
        assert next(rows) == (1,)
        with pytest.raises(RegistryDown), Database(url).read() as idler:  # noqa: PT012
            idler.execute(numbers)
            time.sleep(3)
            idler.execute(numbers)
        assert len(rows.all()) == 29


def test_a_long_migration_is_not_cut_off(url, monkeypatch):
    monkeypatch.setattr(postgres, "WRITE_SECONDS", 0)
    registry = Database(url)

    def upgrade(config, _):
        config.attributes["connection"].execute(text("CREATE TABLE later (id int)"))
        assert not any(writes(registry, "hasty") for _ in range(3))

    monkeypatch.setattr(command, "upgrade", upgrade)
    registry.migrate()
    with registry.read() as session:
        assert session.scalar(text("SELECT count(*) FROM later")) == 0
