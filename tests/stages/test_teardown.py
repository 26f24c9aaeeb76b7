import pytest

from audition.errors import InputError
from audition.schemas.chat import ChatRequest
from audition.schemas.flow import Flow
from audition.serving.client import PredictorClient
from audition.stages.shared.task import Skipped


def test_artifacts_go_with_their_last_user_and_the_record_stays(driver):
    first, second = driver.submit("tiny/llama"), driver.submit("tiny/llama")
    files = driver.stored_files()
    down = driver.teardown(first.submission_id)
    assert (down.status, down.stay_in_character) == ("torndown", first.stay_in_character)
    assert driver.stored_files() == files
    url = driver.platform.deployer.watch(driver.service("tiny-llama_v2")).url
    assert PredictorClient(url, 60).predict(ChatRequest()).candidates

    driver.teardown(second.submission_id)
    assert driver.stored_files() == []
    assert driver.platform.deployer.services == {}
    log = driver.log(second.submission_id)
    assert (
        log.index("is now inactive") < log.index("deleted the service") < log.index("torndown due")
    )
    assert all(f"deleted {file.parent.name}/{file.name}" in log for file in files)


def test_a_shared_reward_model_outlasts_one_of_its_users(driver):
    runs = [driver.register("tiny/llama"), driver.register("tiny/second")]
    assert all(map(driver.build, runs))
    driver.teardown(runs[0].submission_id)
    assert len({file.parent for file in driver.stored_files()}) == 2
    assert "found no service, skipping" in driver.log(runs[0].submission_id)


def test_teardown_can_be_repeated_and_undone(driver):
    id_ = driver.submit("tiny/llama").submission_id
    assert driver.teardown(id_).status == driver.teardown(id_).status == "torndown"
    assert driver.finish(driver.redeploy(id_)).admitted


def test_a_redeploy_overtakes_a_teardown_and_an_evaluation_does_not(driver):
    id_ = driver.submit("tiny/llama").submission_id
    teardown = driver.open(Flow.TEARDOWN, {"submission_id": id_})
    with pytest.raises(InputError, match="being torn down"):
        driver.evaluate(id_)
    driver.redeploy(id_)
    with pytest.raises(Skipped):
        driver.perform(teardown, "delete_artifacts")
    assert driver.stored_files()
