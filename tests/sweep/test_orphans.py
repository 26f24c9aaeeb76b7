import pytest

from audition.errors import PlatformError
from audition.jobs.runner import JobId
from audition.lifecycle.platform import embedded_platform
from audition.registry import artifacts, capacity, installation
from audition.registry.tables import Reservation, Submission
from audition.settings import Settings
from audition.sweep import sweep as sweep_once
from tests.support.deployments import Deployment, checked


def test_a_service_that_nobody_owns_goes_and_one_on_its_way_stays(driver, sweep, zoo):
    run = driver.register("tiny/llama")
    sweep.live.add(run.run_id)
    assert driver.build(run)
    assert driver.stages(run, "template", "deploy")
    deployer = driver.platform.deployer
    Deployment(deployer, "", "").create(str(zoo / "llama"), generation=7)
    assert sweep() == ["delete the orphan service svc-v1"]
    assert list(deployer.services) == [driver.service("tiny-llama_v1")]


def test_a_build_is_left_alone_until_its_lease_lapses(driver, sweep):
    run, store = checked(driver, "tiny/llama"), driver.platform.stores["model"]
    sweep.live.add(run.run_id)
    building = driver.begin(run, "quantize")
    with building.editing() as (session, _):
        (key,) = artifacts.claimed_by(session, run.submission_id)
        prefix, _ = artifacts.begin_build(session, key, building.holder)
    store.write(f"{prefix}half", b"data")
    store.write(f"jobs/{run.submission_id}/0a1b/job.json", b"{}")
    assert sweep(after=100) == []
    assert sweep(after=100) == [
        f"delete the orphan job 0a1b of {run.submission_id}",
        f"delete the abandoned artifact {key}",
        f"free the room of {building.holder}",
    ]
    assert driver.stored_files() == []
    assert driver.build(run)


def test_a_deletion_that_a_crash_cut_short_is_finished(driver, sweep):
    run = driver.register("tiny/llama")
    assert driver.build(run)
    driver.deactivate(run.submission_id)
    with driver.platform.registry.write() as session:
        artifacts.release(session, run.submission_id, "a worker that dies")
    assert sweep() == []
    assert len(sweep(after=200)) == 2
    assert driver.stored_files() == []


def test_only_files_laid_out_as_ours_are_deleted(driver, sweep):
    store = driver.platform.stores["reward"]
    for key in ("abc-reward-f1-0a1b2c3d/weights", "notes/readme", "readme"):
        store.write(key, b"data")
    assert sweep() == [f"delete the orphan files in {store.uri('abc-reward-f1-0a1b2c3d/')}"]
    assert store.inventory() == {"notes/readme", "readme"}


def test_an_artifact_that_is_built_while_the_store_is_listed_stays(driver, sweep):
    run, store = checked(driver, "tiny/llama"), driver.platform.stores["reward"]
    sweep.live.add(run.run_id)
    inventory = store.inventory
    store.inventory = lambda: driver.stage(run, "tensorize") and inventory()
    report = sweep.report()
    assert (report.actions, report.errors) == ([], [])
    assert inventory()


def test_a_new_registry_in_an_old_home_owns_nothing(driver, home):
    old = embedded_platform(driver.platform.settings)
    old.stores["model"].write("abc-w8a16-f1-0a1b2c3d/weights", b"data")
    for folder, name in (("services", "svc-v1"), ("scratch", "a_v1.quantize.0a1b")):
        (home / folder / installation.id_of(old.registry) / name).mkdir(parents=True)
    new = embedded_platform(Settings(database_url=f"sqlite:///{home}/new.db"))
    assert sweep_once(new, "tick").actions == []
    assert old.runner.inventory() == {JobId("a_v1", "0a1b")}
    assert len(sweep_once(old, "tick").actions) == 3
    assert (old.runner.inventory(), old.deployer.inventory()) == (set(), {})
    assert driver.stored_files() == []


def test_room_and_a_token_are_kept_only_while_they_may_be_needed(driver, sweep):
    run = driver.register("tiny/llama", token="secret")
    id_, registry = run.submission_id, driver.platform.registry
    sweep.live.add(run.run_id)
    with registry.write() as session:
        sealed = session.get_one(Submission, id_).hub_token
        wanted = Reservation(holder="it", submission_id=id_, service="it", amount=1)
        capacity.request(session, driver.platform.sizing.budget, wanted)
    assert sweep(after=600) == []
    driver.deactivate(id_)
    with registry.write() as session:
        session.get_one(Submission, id_).hub_token = sealed
    assert sweep() == [f"erase the Hub token of {id_}", "free the room of it"]
    assert sweep() == []


def test_a_part_that_is_down_stops_no_other(driver, sweep):
    def down():
        raise PlatformError("Kubernetes does not answer.")

    driver.platform.deployer.inventory = down
    driver.platform.stores["model"].write("abc-0a1b2c3d/weights", b"data")
    assert sweep.report().errors == ["looking for orphan services: Kubernetes does not answer."]
    assert driver.stored_files() == []


@pytest.mark.parametrize("alive", [True, False])
def test_a_sweep_keeps_others_out_for_as_long_as_its_run_lives(driver, alive):
    platform, meanwhile = driver.platform, []
    driver.airflow.live.update(["first"] * alive)

    def tick_again():
        del platform.deployer.inventory
        meanwhile.append(sweep_once(platform, "second"))
        return {}

    platform.deployer.inventory = tick_again
    assert sweep_once(platform, "first").errors == []
    assert (meanwhile == [None]) is alive
    assert sweep_once(platform, "third") is not None
