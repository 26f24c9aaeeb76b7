"""The contract that every runner keeps, and what a worker adds around it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from pydantic import RootModel

from audition.errors import InputError, PlatformError
from audition.jobs.job import JOB_FILE, TOKEN_VARIABLE
from audition.jobs.launch import Launcher
from audition.jobs.messages import jobs_prefix
from audition.jobs.quantize import QuantizeJob
from audition.jobs.runner import Launch, SubprocessRunner
from audition.registry import progress
from audition.registry.database import Database, RegistryDown
from audition.stages import quantize
from audition.stages.shared.jobs import wait_for_job_room
from audition.stages.shared.task import Skipped
from audition.sweep import sweep
from audition.sweep.report import Report
from tests.support.deployments import checked, pod_driver
from tests.support.driver import Driver
from tests.support.models import edit_tensors
from tests.support.servers import eventually
from tests.support.trainings import OPENING, QUICK_TRAINING, cast_votes, run_training, training_log


@pytest.fixture(params=["subprocess", pytest.param("pod", marks=pytest.mark.cluster)])
def site(request, home):
    """A Hub, and a function that makes a driver whose jobs really run."""
    if request.param == "pod":
        namespace = request.getfixturevalue("namespace")
        yield request.getfixturevalue("pod_hub"), partial(pod_driver, request)
        namespace.assert_empty()
        return

    def make(**settings):
        platform = request.getfixturevalue("make_driver")(**settings).platform
        return Driver(replace(platform, runner=SubprocessRunner(home / "scratch")))

    yield request.getfixturevalue("hub"), make
    assert list((home / "scratch").iterdir()) == []


def test_a_job_gets_the_token_and_its_progress_reaches_the_log(site, zoo, monkeypatch):
    hub, real = site
    noted = []
    monkeypatch.setattr(progress, "note", lambda *given: noted.append(given[-1]))
    driver = real()
    run = checked(driver, hub.publish("tiny/private", zoo / "llama", token="secret"), "secret")
    driver.perform(run, "quantize")
    assert "quantize: wrote model.safetensors, with 14 tensors" in driver.log(run.submission_id)
    ended = {work.activity for work in noted if work.done == work.total}
    assert ended == {"download", "quantize", "damage"}


def test_a_jobs_error_keeps_its_fault(site, llama):
    hub, real = site
    edit_tensors(llama, lambda tensors: tensors["lm_head.weight"].fill_(float("nan")))
    driver = real()
    with pytest.raises(InputError, match=r"lm_head\.weight holds NaN"):
        driver.perform(checked(driver, hub.publish("tiny/nan", llama)), "quantize")
    assert driver.stored_files() == []


def test_a_training_reads_its_chats_and_leaves_only_a_model_that_can_be_built(site, caplog):
    caplog.set_level("INFO")
    _, real = site
    driver = real(reward_training=QUICK_TRAINING)
    cast_votes(driver.platform.registry, 120)
    ends, training = run_training(driver)
    assert (ends["train_reward"], training.recommended) == ("success", True), training.reason
    assert "train_reward: training on 90 of 120 examples" in training_log(driver, 1)
    assert OPENING not in caplog.text + training_log(driver, 1)
    stores = driver.platform.stores
    assert stores["model"].inventory() == set()
    assert len(stores["reward"].inventory()) == len(training.files) + 1, "with its manifest"

    run = driver.register("tiny/llama", reward_repo=training.reward_repo)
    assert driver.stages(run, "preflight", "tensorize")


def test_a_job_is_stopped_at_its_deadline(site):
    hub, real = site
    hub.repos["tiny/llama"].downloads_allowed.clear()
    driver = real(deadlines={"build_seconds": 1})
    with pytest.raises(PlatformError, match="did not finish within 1 s"):
        driver.perform(checked(driver, "tiny/llama"), "quantize")


def test_time_behind_other_callers_does_not_count_against_the_deadline(driver):
    beats = threading.Semaphore(0)

    def run(launch, on_line):
        on_line("seconds behind the service's other callers so far: 600")
        assert all(beats.acquire(timeout=30) for _ in range(2))  # a late job gets no heartbeat
        raise InputError("It ran to its end.")

    runner = SimpleNamespace(run=run, stop=lambda: None)
    launcher = Launcher(runner, driver.platform.stores["model"], "x", "m_eval", beats.release)
    with pytest.raises(InputError, match="It ran to its end"):
        launcher.run(RootModel[int](0), RootModel[int], deadline=0.1)


def test_a_job_is_stopped_when_its_submission_is_cancelled(site):
    hub, real = site
    hub.repos["tiny/llama"].downloads_allowed.clear()
    driver = real()
    run = checked(driver, "tiny/llama")

    def cancel():
        eventually(lambda: hub.downloads)
        driver.deactivate(run.submission_id)

    threading.Thread(target=cancel).start()
    with pytest.raises(Skipped, match="is now inactive"):
        driver.perform(run, "quantize")
    assert driver.stored_files() == []


@pytest.mark.parametrize("site", ["subprocess"], indirect=True)  # tests/cluster has a pod's
def test_a_job_is_swept_once_no_worker_follows_it(site, zoo):
    hub, real = site
    repo = hub.publish("tiny/private", zoo / "llama", token="secret")
    hub.repos[repo].downloads_allowed.clear()
    driver = real()
    platform, run = driver.platform, checked(driver, repo, "secret")
    prefix = f"{jobs_prefix(run.submission_id)}0a1b2c3d/"
    store = platform.stores["model"]
    job = QuantizeJob(
        scheme="w8a16",
        hub_endpoint=hub.url,
        repo=repo,
        store=store.uri(),
        prefix="a/",
        revision=driver.record(run.submission_id).model_revision,
    )
    store.prepare()
    store.write(prefix + JOB_FILE, job.model_dump_json().encode())
    launch = Launch(
        run.submission_id, "quantize", (store.uri(), prefix), None, {TOKEN_VARIABLE: "secret"}
    )
    wait_for_job_room(quantize.context(driver.task(run)))
    driver.airflow.live.add(run.run_id)

    # Run with nobody to renew its lease, as if its worker had died.
    with ThreadPoolExecutor() as pool:
        running = pool.submit(platform.runner.run, launch, print)
        try:
            eventually(platform.runner.inventory)
            assert sweep(platform, "tick") == Report(dry_run=False)
            assert platform.runner.inventory() == {launch.job}
            driver.let_pass(200)
            report = sweep(platform, "tick")
            assert report.actions[0] == f"delete the orphan job 0a1b2c3d of {run.submission_id}"
            assert (report.errors, platform.runner.inventory()) == ([], set())
            assert store.inventory() == set()
        finally:
            platform.runner.stop()
    assert isinstance(running.exception(), PlatformError)


@pytest.mark.parametrize("result", [None, b"{}"])
def test_a_result_is_checked(driver, result):
    class Lying:
        def run(self, launch, on_line):
            if result:
                driver.platform.stores["model"].write(f"{launch.arguments[1]}result.json", result)

    liar = Driver(replace(driver.platform, runner=Lying()))
    with pytest.raises(PlatformError, match="without a valid result"):
        liar.perform(checked(driver, "tiny/llama"), "quantize")


def test_a_job_outlasts_a_brief_outage_of_the_registry(driver, hub, home):
    hub.repos["tiny/llama"].downloads_allowed.clear()
    refusals = []

    class Flaky(Database):
        def write(self):
            if hub.downloads and len(refusals) < 2:
                refusals.append(None)
                raise RegistryDown("The registry is unavailable.")
            if refusals:
                hub.repos["tiny/llama"].downloads_allowed.set()
            return super().write()

    parts = {
        "registry": Flaky(f"sqlite:///{home}/registry.db"),
        "runner": SubprocessRunner(home / "s"),
    }
    Driver(replace(driver.platform, **parts)).perform(checked(driver, "tiny/llama"), "quantize")
    assert len(refusals) == 2
