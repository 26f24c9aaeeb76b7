"""Corruption that keeps each file's size, which only a starting service can see."""

from unittest import mock

import pytest

from audition.lifecycle.recovery import MAX_RESTARTS


def flip_a_bit(driver, store="models"):
    (file,) = (p for p in driver.stored_files() if p.match(f"{store}/*/model.safetensors"))
    data = bytearray(file.read_bytes())
    data[-1] ^= 1
    file.write_bytes(data)


def restarts(driver):
    return [run for run in driver.airflow.started if run.restarts]


@pytest.mark.parametrize(("store", "builds"), [("models", (2, 1)), ("rewards", (1, 2))])
def test_a_new_run_builds_it_again_and_its_earlier_users_follow(driver, store, builds):
    earlier = driver.awarded("tiny/llama", 9)
    flip_a_bit(driver, store)
    driver.platform.deployer.kill(driver.service(earlier))  # it would never read the files again
    run = driver.register("tiny/llama")
    assert driver.finish(run).status == "pending"
    record = driver.award(driver.deploy(*restarts(driver)), 9)
    assert (record.admitted, record.attempt) == (True, 1)
    assert (len(driver.jobs("quantize")), len(driver.jobs("tensorize"))) == builds

    driver.reconcile()
    assert driver.ask(earlier)
    assert driver.record(earlier).admitted


def test_a_store_that_corrupts_every_build_fails_the_submission_in_the_end(driver):
    run = driver.register("tiny/llama")
    for _ in range(MAX_RESTARTS + 1):
        assert driver.build(run)
        flip_a_bit(driver)
        assert not driver.serve(run)
        run = restarts(driver)[-1]
    record = driver.verdict(run)
    assert (record.status, record.fault, len(restarts(driver))) == (
        "failed",
        "platform",
        MAX_RESTARTS,
    )


def test_a_deployed_model_fails_with_the_cause_and_a_redeploy_mends_it(driver):
    id_ = driver.awarded("tiny/llama", 9)
    flip_a_bit(driver)
    driver.platform.deployer.kill(driver.service("tiny-llama_v1"))
    for _ in range(3):
        driver.reconcile()
    record = driver.record(id_)
    assert (record.status, record.fault) == ("failed", "platform")
    assert "is corrupt: model.safetensors" in record.reason
    assert driver.deploy(driver.redeploy(id_))


def test_corruption_is_not_taken_for_the_damage_of_quantizing(driver):
    run, runner = driver.register("tiny/llama"), driver.platform.runner

    def corrupting(launch, on_line, run_job=runner.run):
        if launch.stage == "damage" and not driver.jobs("damage"):
            flip_a_bit(driver)
        run_job(launch, on_line)

    with mock.patch.object(runner, "run", corrupting):
        record = driver.award(driver.deploy(run), 9)
    assert (record.admitted, len(driver.jobs("quantize"))) == (True, 2)
    assert "is corrupt: model.safetensors" in driver.log(run.submission_id)
    assert str(driver.platform.settings.home) not in driver.log(run.submission_id)
