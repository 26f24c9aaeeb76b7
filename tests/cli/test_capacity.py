import math

import pytest

from audition.registry import capacity, platform_state
from audition.registry.capacity import Budget
from audition.settings import Settings
from tests.support.capacity import crowd
from tests.support.gateway import Gateway


@pytest.fixture
def gateway():
    with Gateway(Settings()) as gateway:
        yield gateway


def test_who_holds_the_room_and_who_waits_is_the_same_everywhere(run, gateway):
    remote = {"AUDITION_URL": gateway.url, "AUDITION_KEY": gateway.key("root", "admin")}
    assert "unknown until the sweep has run" in run("capacity", env=remote).stdout
    crowd(gateway.state.registry)
    found = run.json("capacity")
    assert found == run.json("capacity", env=remote)
    figures = ("budget", "kept_for_jobs", "used", "free_for_services", "wanted", "waiting")
    assert [found[name] for name in figures] == [10, 2, 8.5, 1.5, 6.25, 3]
    assert [tuple(each.values()) for each in found["holders"]] == [
        ("service", ["a-big_v1", "a-big_v2"], 6.5),
        ("job", [], 2),
    ]
    assert [tuple(each.values()) for each in found["queue"]["items"]] == [
        ("service", 1, "a-late_v1", "bo", 4),
        ("service", 2, "a-big_v3", "cy", 0.25),  # only its reward model is new
        ("job", 1, "a-unbuilt_v1", "di", 2),
    ]
    second = run("capacity", "--limit", 1, "--offset", 1, env=remote)
    assert second.stdout.splitlines()[-1].split() == ["service", "2", "0.25", "a-big_v3", "cy"]
    assert "--offset 2" in second.stderr

    with gateway.state.registry.write() as session:
        platform_state.note_sweep(session, 0, Budget(math.inf, 2, "GB of memory"))
        capacity.leave_queues(session, "a-late_v1")
    unlimited = run.json("capacity", env=remote)
    assert [unlimited[name] for name in figures] == [None, 2, 8.5, None, 2.25, 2]
    assert "no limit" in run("capacity").stdout
