from datetime import timedelta

import pytest

from audition.arena import service_clock
from audition.arena.service_clock import ServiceClock
from audition.registry.arena_tables import Entry
from audition.registry.tables import now
from audition.settings import load_settings
from tests.support.arena import ArenaBuilder
from tests.support.gateway import Gateway
from tests.support.servers import eventually


@pytest.fixture
def tick(monkeypatch):
    moments = [now()]
    monkeypatch.setattr(service_clock, "now", lambda: moments[-1])

    def tick(clock, after=5):
        moments.append(moments[-1] + timedelta(seconds=after))
        clock.tick()

    return tick


def ages(arena):
    with arena.registry.read() as session:
        return [entry.served_seconds for entry in session.query(Entry).order_by(Entry.id)]


def test_only_running_models_of_the_pool_age(arena, tick):
    arena.admit("running")
    arena.admit("starting", url=None)
    arena.deactivate(arena.admit("retired"))
    clock = ServiceClock(arena.registry)
    for _ in range(3):
        tick(clock)
    assert ages(arena) == [10, 0, 0]


def test_time_does_not_count_while_the_gateway_is_down_or_frozen(arena, tick):
    arena.admit("x")
    killed, restarted = ServiceClock(arena.registry), ServiceClock(arena.registry)
    for clock, after in ((killed, 0), (killed, 5), (restarted, 20), (restarted, 86_400)):
        tick(clock, after)
    assert ages(arena) == [5]
    tick(restarted)
    assert ages(arena) == [10]


def test_two_gateways_count_each_second_once(arena, tick):
    arena.admit("x")
    for clock in [ServiceClock(arena.registry), ServiceClock(arena.registry)] * 3:
        tick(clock, 2)
    assert ages(arena) == [10]


def test_a_gateway_runs_the_clock(home, monkeypatch):
    monkeypatch.setattr("audition.gateway.state.TICK_SECONDS", 0.05)
    with Gateway(load_settings()) as gateway:
        arena = ArenaBuilder(gateway.state.registry)
        arena.admit("x")
        assert eventually(lambda: ages(arena)[0]) > 0


def test_it_reports_a_stand_in_once(arena, tick, caplog):
    base, x = arena.admit("base"), arena.admit("x")
    arena.battle(base, x, "tie")
    arena.deactivate(base)
    clock = ServiceClock(arena.registry)
    tick(clock)
    tick(clock)
    warnings = [each.message for each in caplog.records if each.name != "audition.registry.logs"]
    assert "".join(warnings).count(f"{x} stands in") == 1
