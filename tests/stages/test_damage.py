from dataclasses import replace

import pytest

from audition.artifacts.needed import needed
from audition.cli.output import show_record
from audition.errors import InputError
from audition.jobs.pod import job_pod
from audition.lifecycle.platform import Sizing
from audition.registry.capacity import Budget
from audition.registry.tables import Artifact, ArtifactKind, Reservation, Submission
from audition.schemas.flow import Flow
from audition.settings import Settings
from audition.stages.shared.waits import Waiting
from tests.support.driver import Driver
from tests.support.models import edit_json, save_chat_model

TOKEN = "planted"


def judged(driver, repo="tiny/llama", token=None, **conf):
    return driver.award(driver.deploy(driver.register(repo, token, **conf)), 9)


def evaluated(driver, id_):
    return driver.award(driver.open(Flow.EVALUATION, {"submission_id": id_}), 9)


def forget_the_damage(driver, id_):
    """Leave the submission and its artifact as 0.1.0 stored one that it could not measure."""
    with driver.platform.registry.write() as session:
        submission = session.get_one(Submission, id_)
        session.get_one(Artifact, needed(submission, ArtifactKind.MODEL).key).damage = None
        excused = {"damage": None, "unmeasured": "The source can no longer be read."}
        submission.quantization = submission.quantization.model_copy(update=excused)
    return id_


@pytest.fixture
def private(hub, zoo):
    return hub.publish("tiny/private", zoo / "second", token=TOKEN)


def test_an_artifact_is_measured_once_and_all_its_users_get_the_report(driver, capsys):
    first, second = (judged(driver) for _ in range(2))
    assert (first.admitted, second.admitted, len(driver.jobs("damage"))) == (True, True, 1)
    assert 0 < first.quantization.damage.mean_kl < 0.01
    assert len(first.quantization.worst_tensors) == 5
    assert second.quantization == first.quantization.model_copy(update={"reused": True})
    show_record(second, as_json=False)
    shown = capsys.readouterr().out
    assert "top-1 agreement" in shown
    assert first.quantization.worst_tensors[0].name in shown


def test_a_private_model_past_the_limit_is_rejected_with_its_scores(make_driver, private):
    driver = make_driver({"max_kl": 0.001})
    record = driver.submit(private, TOKEN, scheme="w4a16")
    assert (record.status, record.fault) == ("rejected", "submitter")
    assert "above the limit of 0.001" in record.reason
    assert "Next, try a gentler scheme" in record.reason
    assert "--scheme w8a16" in record.reason
    assert None not in (record.stay_in_character, record.safety_score)
    (job,) = driver.jobs("damage")
    assert list(job.secrets.values()) == [TOKEN]
    with driver.platform.registry.read() as session:
        assert session.get_one(Submission, record.submission_id).hub_token is None


def test_a_model_that_is_served_as_it_is_is_admitted_with_no_job(driver, hub, zoo, tmp_path):
    plain = hub.publish("tiny/gpt2", save_chat_model(tmp_path / "gpt2", "gpt2"))
    for repo in (plain, hub.publish("tiny/quantized", zoo / "model-artifact")):
        record = judged(driver, repo)
        assert (record.admitted, record.quantization.damage) == (True, None)
        assert record.quantization.unmeasured == "The model is served as it is."
        assert evaluated(driver, forget_the_damage(driver, record.submission_id)).admitted
    assert driver.jobs("damage") == []


def test_what_transformers_cannot_run_is_not_admitted(driver, hub, llama):
    edit_json(llama / "config.json", attention_dropout="none")
    record = judged(driver, hub.publish("tiny/odd", llama, token=TOKEN), TOKEN)
    assert (record.status, record.fault, len(driver.jobs("damage"))) == ("rejected", "submitter", 1)
    assert "transformers cannot run the source model" in record.reason


def test_size_is_no_excuse_and_the_job_takes_no_gpu(driver):
    gpus = Sizing(
        Budget(2, 1, "GPUs"),
        lambda job: int(job == "quantize"),
        lambda _: 1,
        lambda _: 0,
        "capacity.gpus",
    )
    driver, shares = Driver(replace(driver.platform, sizing=gpus)), []
    run = driver.register("tiny/llama")
    assert driver.stage(run, "preflight")
    with driver.platform.registry.write() as session:
        submission = session.get_one(Submission, run.submission_id)
        submission.model = submission.model.model_copy(update={"bytes": 140 * 10**9})

    def noting(launch, on_line, run_job=driver.platform.runner.run):
        with driver.platform.registry.read() as session:
            shares.append(session.query(Reservation).one().amount)
        run_job(launch, on_line)

    driver.platform.runner.run = noting
    assert driver.stage(run, "quantize")
    assert driver.record(run.submission_id).quantization.damage
    assert shares == [1, 0]
    pod = job_pod(Settings(cluster={"gpus": 2}), *driver.jobs("damage"), "pod", {})
    limits = pod["spec"]["containers"][0]["resources"]["limits"]
    assert (limits["memory"], limits.keys()) == ("2000M", {"cpu", "memory"})


def test_a_failed_job_is_retried_and_nothing_is_deployed_without_it(driver, hub):
    def with_an_outage(launch, on_line, run_job=driver.platform.runner.run):
        hub.repos["tiny/llama"].failing_downloads = launch.stage == "damage" and outage
        run_job(launch, on_line)

    driver.platform.runner.run, outage = with_an_outage, True
    record = driver.submit("tiny/llama")
    assert (record.status, record.fault, len(driver.jobs("damage"))) == ("failed", "platform", 3)
    assert "`audition redeploy" in record.reason
    outage = False
    record = driver.award(driver.deploy(driver.redeploy(record.submission_id)), 9)
    assert (record.admitted, record.quantization.reused) == (True, False)
    assert len(driver.jobs("quantize")) == 1


def test_a_reused_artifact_that_has_no_figure_is_measured_by_one_run(driver, private):
    earlier = forget_the_damage(driver, judged(driver, private, TOKEN).submission_id)
    first, second = (driver.register(private, TOKEN) for _ in range(2))
    assert all(driver.stage(run, "preflight") for run in (first, second))
    driver.begin(first, "quantize")
    with pytest.raises(Waiting, match="measuring the same artifact"):
        driver.perform(second, "quantize")
    assert all(driver.stage(run, "quantize") for run in (first, second))
    assert driver.record(second.submission_id).quantization.damage
    assert evaluated(driver, earlier).quantization.damage
    assert (len(driver.jobs("quantize")), len(driver.jobs("damage"))) == (1, 2)


def test_evaluate_measures_a_model_that_was_admitted_unmeasured(driver, make_driver, hub):
    id_ = forget_the_damage(driver, judged(driver).submission_id)
    hub.repos["tiny/llama"].outage = 507
    evaluation = driver.open(Flow.EVALUATION, {"submission_id": id_})
    assert driver.award(evaluation, 9).admitted, "an outage of ours takes nothing away"
    hub.repos["tiny/llama"].outage = None
    record = evaluated(make_driver({"max_kl": 1e-9}), id_)
    assert (record.status, "above the limit" in record.reason) == ("rejected", True)


def test_a_private_one_needs_a_redeploy_with_its_token(driver, private):
    id_ = forget_the_damage(driver, judged(driver, private, TOKEN).submission_id)
    with pytest.raises(InputError, match="Redeploy it with a Hub token"):
        evaluated(driver, id_)
    assert driver.record(id_).admitted
    record = driver.award(driver.deploy(driver.redeploy(id_)), 9)
    assert (record.status, record.admitted) == ("rejected", False)
    assert f"`audition redeploy {id_}` measures it" in record.reason
    assert record.quantization.lacks_damage
    record = driver.award(driver.deploy(driver.redeploy(id_, TOKEN)), 9)
    assert (record.admitted, len(driver.jobs("quantize"))) == (True, 1)
    assert record.quantization.damage
