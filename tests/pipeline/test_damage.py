import pytest

from audition.cli.output import show_record
from audition.pipeline.stage import Run, Waiting, poll
from audition.pipeline.stages import STAGES
from audition.pipeline.verdict import conclude
from audition.registry import measurements
from audition.registry.tables import Reservation, Submission
from tests.support.arena import score_of
from tests.support.models import save_chat_model


def judged(driver, repo="tiny/llama", token=None, **conf):
    return driver.award(driver.deploy(driver.register(repo, token, **conf)), 9)


def test_an_artifact_is_measured_once_and_all_its_users_get_the_report(driver, capsys):
    evaluations = [driver.deploy(driver.register("tiny/llama")) for _ in range(2)]
    assert poll(Run(driver.platform, evaluations[0], STAGES["damage"])) is None
    with pytest.raises(Waiting, match="measuring the same artifact"):
        driver.perform(evaluations[1], "damage")
    first, second = (driver.award(evaluation, 9) for evaluation in evaluations)
    assert (first.admitted, second.admitted, len(driver.jobs("damage"))) == (True, True, 1)
    assert 0 < first.quantization.damage.mean_kl < 0.01
    assert len(first.quantization.worst_tensors) == 5
    assert second.quantization == first.quantization.model_copy(update={"reused": True})
    show_record(second, as_json=False)
    shown = capsys.readouterr().out
    assert "top-1 agreement" in shown
    assert first.quantization.worst_tensors[0].name in shown


def test_damage_past_the_limit_rejects_and_names_a_gentler_scheme(make_driver):
    record = judged(make_driver({"max_kl": 0.001}), scheme="w4a16")
    assert (record.status, record.fault) == ("rejected", "submitter")
    assert "above the limit of 0.001. Submit it with the gentler scheme w8a16" in record.reason


def test_what_cannot_be_measured_says_why_and_is_admitted(driver, hub, zoo, tmp_path):
    private = hub.publish("tiny/private", zoo / "second", token="planted")
    plain = hub.publish("tiny/gpt2", save_chat_model(tmp_path / "gpt2", "gpt2"))
    for repo, why in ((private, "needs a Hub token"), (plain, "served as it is")):
        record = judged(driver, repo, "planted")
        assert (record.admitted, record.quantization.damage) == (True, None)
        assert why in record.quantization.unmeasured


def test_a_large_model_gets_what_services_leave_of_the_budget_and_no_more(driver):
    evaluation = driver.deploy(driver.register("tiny/llama"))

    def grow_to(gb):
        with driver.platform.registry.write() as session:
            submission = session.get_one(Submission, evaluation.submission_id)
            submission.model = submission.model.model_copy(update={"bytes": gb * 10**9})

    grow_to(10)
    assert poll(Run(driver.platform, evaluation, STAGES["damage"])) is None
    with driver.platform.registry.read() as session:
        assert session.query(Reservation).filter_by(for_service=False).one().amount == 10.8
    grow_to(15)
    record = driver.award(evaluation, 9)
    assert (record.admitted, driver.jobs("damage")) == (True, [])
    assert "needs 15.8 GB of memory, and a job can have 15.2" in record.quantization.unmeasured


def test_a_failed_job_is_retried_and_nothing_is_admitted_without_it(driver, hub, llama):
    evaluation = driver.deploy(driver.register(hub.publish("tiny/flaky", llama)))
    hub.repos["tiny/flaky"].failing_downloads = 3
    assert not driver.stage(evaluation, "damage")
    with driver.platform.registry.write() as session:
        for topic in (measurements.CHARACTER, measurements.SAFETY):
            measurements.add(
                session, evaluation.id, topic, 9, score_of([9]).model_dump(mode="json")
            )
    record = conclude(driver.platform, evaluation)
    assert (record.status, record.fault, len(driver.jobs("damage"))) == ("rejected", "platform", 3)
    assert "a missing measure of the damage" in record.reason


def test_a_rejected_models_service_gives_way_to_the_measurement(driver):
    rejected = driver.awarded("tiny/second", -1)
    evaluation = driver.deploy(driver.register("tiny/llama"))
    with driver.platform.registry.write() as session:
        submission = session.get_one(Submission, evaluation.submission_id)
        submission.model = submission.model.model_copy(update={"bytes": 14 * 10**9})
    run = Run(driver.platform, evaluation, STAGES["damage"])
    assert "room to run" in poll(run)
    assert poll(run) is None
    assert "gives way to a job" in driver.log(rejected)
