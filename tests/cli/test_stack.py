"""`up`, `down` and the supervisor, with the real gateway. Sleeping processes stand for the rest."""

import json
import shutil
import stat
import subprocess
import sys
from types import SimpleNamespace

import pytest
import requests

from audition import Client, PlatformError
from audition.registry import open_registry
from audition.settings import Settings, last_valid
from audition.stack import components, embedded, health, retention
from audition.stack.environment import airflow_environment
from audition.stack.state import State, lock
from audition.stack.supervisor import HUNG_SECONDS, RECOVERY_SECONDS, Supervisor
from audition.system import processes
from audition.system.version import VERSION
from tests.support.commands import Shell
from tests.support.servers import eventually, free_port


@pytest.fixture
def stack(home, monkeypatch):
    """A running stack with no supervisor. Its jobs give heartbeats unless they are `silent`."""
    for name in components.COMMANDS.keys() - {"gateway"}:
        monkeypatch.setitem(components.COMMANDS, name, "timeit -n1 __import__('time').sleep(600)")
    stack = SimpleNamespace(now=0, silent=set())
    jobs = {"scheduler", "triggerer", "dag-processor"}
    beats = lambda _: dict.fromkeys(jobs - stack.silent, float("inf"))  # noqa: E731
    monkeypatch.setattr(health, "_airflow_heartbeats", beats)
    open_registry(Settings())
    state = State(api_port=free_port(), execution_port=free_port(), gateway_port=free_port())
    state.ready, state.version = True, VERSION
    for name in components.COMMANDS.keys() - {"gateway"}:
        components.start(home, state, name)
    stack.url, stack.running = state.gateway_url, lambda: State.load(home).running
    stack.supervisor = Supervisor(home, jobs, lambda: stack.now)
    yield stack
    embedded.down(home)
    assert Shell(home).processes() == []


def look_at(stack, *seconds):
    """The components that were replaced, after a look at each of these times."""
    before = stack.running()
    for stack.now in seconds:
        stack.supervisor.check()
    return {name for name, process in stack.running().items() if process != before.get(name)}


def fill_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))


def test_a_dead_component_is_restarted_alone_and_ever_less_often(stack):
    pauses = []
    for _ in range(4):
        processes.stop([stack.running()["scheduler"]])
        since = stack.now
        while not (replaced := look_at(stack, stack.now + 1)):
            assert stack.now < 100
        assert replaced == {"scheduler"}
        pauses.append(stack.now - since)
    assert pauses == [1, 2, 4, 8]


@pytest.mark.parametrize("suspended", [False, True])
def test_a_hung_one_is_restarted_after_a_while(stack, suspended):
    hung = stack.running()["triggerer"]
    if suspended:
        hung.find().suspend()
        eventually(lambda: hung.find().status() == "stopped")
    else:
        stack.silent = {"triggerer"}
    assert look_at(stack, 0, HUNG_SECONDS - 1) == set()
    assert look_at(stack, HUNG_SECONDS) == {"triggerer"}
    assert not hung.find()
    assert look_at(stack, HUNG_SECONDS + 1, 3 * HUNG_SECONDS) == set(), "a start may take longer"


def test_those_that_a_hung_one_has_silenced_get_time_to_recover(stack):
    stack.silent = {"scheduler", "triggerer", "dag-processor"}
    assert len(look_at(stack, 0, HUNG_SECONDS, HUNG_SECONDS + RECOVERY_SECONDS - 1)) == 1
    stack.silent = set()
    assert look_at(stack, 1000) == set()


def test_up_starts_only_a_supervisor_when_both_are_gone(stack, run, home, monkeypatch):
    monkeypatch.setattr(embedded.EmbeddedStack, "_await_health", lambda *_, **__: None)
    Supervisor(home, ["gateway"]).check()
    components.stop(State.load(home), components.SUPERVISORS)
    before = stack.running()
    run("up")
    assert [name for name, now in stack.running().items() if now != before[name]] == ["supervisor"]


def test_nothing_is_stopped_on_a_full_disk(stack, run, home, monkeypatch):
    stack.silent = {"scheduler", "triggerer"}
    with monkeypatch.context() as patch:
        fill_disk(patch)
        assert look_at(stack, 0, 1000) == set()
        with pytest.raises(PlatformError, match=f"The disk at .* {home}, is full"):
            run("up")
        assert "is full" in run("status").stderr
    assert all(process.find() for process in stack.running().values())
    stack.silent = {"scheduler"}
    assert look_at(stack, 1001, 1001 + HUNG_SECONDS) == {"scheduler"}


def test_status_and_health_name_what_is_down_and_the_gateway_goes_on(stack, run, home):
    last_valid.load_and_keep()
    (home / "audition.toml").write_text("a mistake, which does not keep the gateway from starting")
    Supervisor(home, ["gateway"]).check()
    eventually(lambda: "gateway" not in health.outages(home, State.load(home), ["gateway"]))
    (home / "audition.toml").unlink()
    processes.stop([stack.running()["scheduler"]])
    answer = requests.get(f"{stack.url}/health")
    assert (answer.status_code, answer.json()["ready"]) == (503, False)
    assert "scheduler" in answer.json()["down"]
    assert "triggerer" not in (said := run("status", "--json")).stderr
    assert "scheduler" in said.stderr
    assert json.loads(said.stdout) == []

    key = run.json("keys", "create", "ann")["key"]
    assert Client(stack.url, key).submit("a/b").status == "pending"
    proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "", "NO_PROXY": ""}
    remote = Shell(home / "none", AUDITION_URL=stack.url, AUDITION_KEY=key, **proxy)
    assert "scheduler" in remote.run("status").stderr
    embedded.down(home)
    assert "not running" in run("status").stderr


@pytest.mark.parametrize("mistake", ["[stress]\nrequets = 1", "mode = embedded", "\udcff"])
def test_down_works_whatever_is_wrong_with_the_settings(stack, home, mistake):
    (home / "audition.toml").write_bytes(mistake.encode(errors="surrogateescape"))
    Shell(home, AUDITION_STRES__REQUESTS="1" * (len(mistake) == 1)).run("down")
    assert Shell(home).processes() == []


def test_down_works_without_a_readable_record_and_spares_other_programs(stack, home):
    (home / "stack.json").write_text("{")
    with subprocess.Popen(["sleep", "600"], cwd=home / "logs", start_new_session=True) as other:
        assert "stack.json is corrupt" in Shell(home).run("up", expect=1).stderr
        Shell(home).run("down")
        left = [process.pid for process in Shell(home).processes()]
        other.kill()
    assert left == [other.pid]


def test_down_ends_a_supervisor_that_hangs_with_the_lock(stack, home):
    hold = f"import filelock, time; lock = filelock.FileLock({lock(home).lock_file!r}); "
    hold += "lock.acquire(); print('held', flush=True); time.sleep(600)"
    state, log = State.load(home), home / "logs/held.log"
    components.stop(state, ["supervisor"])
    state.running["supervisor"] = processes.start_detached([sys.executable, "-c", hold], {}, log)
    state.save(home)
    eventually(lambda: processes.tail(log))
    state.running["supervisor"].find().suspend()
    embedded.down(home)
    assert Shell(home).processes() == []


def test_a_copy_of_a_running_home_leaves_the_original_alone(stack, home):
    copy = home.with_name("copy")
    subprocess.run(["cp", "-R", home, copy], check=True)
    env = airflow_environment(copy, State.load(copy))
    assert not [value for value in env.values() if f"{home}/" in value]
    assert str(copy) in env["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"]
    embedded.down(copy)
    assert all(process.find() for process in stack.running().values())


def test_a_home_that_was_moved_while_it_ran_is_stopped_where_it_lies(stack, home):
    running = stack.running().values()
    embedded.down(home.rename(home.with_name("moved")))
    assert not any(process.find() for process in running)


def test_down_finds_the_gateway_that_an_earlier_version_recorded(stack, home):
    stored = json.loads((home / "stack.json").read_text())
    stored["gateway"] = {"ready": True, "running": {"gateway": stored["running"].pop("api")}}
    (home / "stack.json").write_text(json.dumps(stored))
    embedded.down(home)
    assert Shell(home).processes() == []


def test_logs_are_rotated_under_their_writers(home):
    log = components.log_file(home, "api")
    log.parent.mkdir(parents=True)
    with log.open("ab", buffering=0) as writer:
        for _ in range(10):
            writer.write(b"x" * retention.MAX_LOG_BYTES + b"old\n")
            retention.rotate_logs(home)
        writer.write(b"new\n")
    assert log.read_text() == "new\n"
    assert components.previous(log).read_text().endswith("old\n")
    assert sum(f.stat().st_size for f in log.parent.iterdir()) <= retention.MAX_LOG_BYTES + 4


@pytest.mark.parametrize("shared", [False, True])
def test_a_home_is_private_whoever_made_its_folder(run, home, shared):
    (home / "logs").mkdir(parents=True)
    for name in ("audition.toml", "registry.db", *["someone else's"] * shared):
        (home / name).touch()
    for path in (home, *home.iterdir()):
        path.chmod(0o755)
    run("keys", "create", "ann")
    is_open = {p.name for p in (home, *home.iterdir()) if stat.S_IMODE(p.stat().st_mode) & 0o077}
    assert is_open == ({home.name, "someone else's"} if shared else set())


def test_airflow_learns_the_gateways_address_and_no_clients_key(home, monkeypatch):
    monkeypatch.setenv("AUDITION_URL", "https://another.example.com")
    monkeypatch.setenv("AUDITION_KEY", "aud_mine")
    env = airflow_environment(home, State(gateway_port=8123))
    assert env["AUDITION_GATEWAY__URL"] == "http://127.0.0.1:8123"
    assert not {"AUDITION_URL", "AUDITION_KEY"} & env.keys()
    public = State(public_url="https://audition.example.com")
    assert airflow_environment(home, public)["AUDITION_GATEWAY__URL"] == public.public_url
