"""Redeploying when a source has changed or gone."""

import shutil

import pytest

from audition.checkpoints import quantizer
from audition.errors import InputError
from audition.lifecycle.actions import OPERATOR
from audition.lifecycle.sources import check_folders
from audition.schemas.parsing import parse_spec
from tests.support.driver import QUICK
from tests.support.gateway import Gateway
from tests.support.models import edit_json, edit_tensors, save_reward_model

TOKEN = "planted"


def register_folder(driver, folder, **fields):
    settings = driver.platform.settings
    spec = parse_spec({"model_repo": str(folder), **QUICK, **fields}, settings.limits, folders=True)
    return driver.accept(spec)


def admit(driver, run):
    record = driver.award(driver.deploy(run), 9)
    assert record.admitted
    return record


def refusal(driver, id_):
    run = driver.redeploy(id_)
    assert not driver.stage(run, "preflight")
    return driver.verdict(run)


def retrain(folder):
    edit_tensors(folder, lambda tensors: tensors[min(tensors)].add_(0.01))


CHANGES = {
    "weights": lambda model, reward: retrain(model),
    "config": lambda model, reward: edit_json(model / "config.json", rms_norm_eps=0.1),
    "tokenizer": lambda model, reward: edit_json(model / "tokenizer_config.json", eos_token="<s>"),
    "default reward model": lambda model, reward: retrain(reward),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_files_are_never_served_under_the_old_votes(driver, llama, tmp_path, change):
    reward = save_reward_model(tmp_path / "reward")
    object.__setattr__(driver.platform.settings, "reward_repo", str(reward))
    first = admit(driver, register_folder(driver, llama))
    (llama / "README.md").write_text("This is no part of the model.")
    check_folders(driver.platform.registry, first.submission_id)
    CHANGES[change](llama, reward)
    with pytest.raises(InputError, match=r"have changed .* Submit them anew"):
        driver.platform.lifecycle.redeploy(OPERATOR, first.submission_id)
    with Gateway(driver.platform.settings) as gateway:
        gateway.key("root", "admin")
        answer = gateway.call("root", "POST", f"/api/v1/submissions/{first.submission_id}/redeploy")
    assert (answer.status_code, "Submit them anew" in answer.text) == (400, True)
    live = driver.record(first.submission_id)
    assert (live.admitted, live.attempt) == (True, 1)
    record = refusal(driver, first.submission_id)
    assert (record.status, record.fault) == ("failed", "submitter")
    assert "Submit them anew" in record.reason
    assert record.model_revision == first.model_revision


def test_a_folder_that_was_never_deployed_may_be_mended(driver, llama, zoo):
    edit_tensors(llama, lambda tensors: tensors["lm_head.weight"].fill_(float("inf")))
    failed = driver.finish(register_folder(driver, llama))
    assert failed.status == "failed"
    shutil.copy(zoo / "llama/model.safetensors", llama)
    check_folders(driver.platform.registry, failed.submission_id)
    assert (
        admit(driver, driver.redeploy(failed.submission_id)).model_revision != failed.model_revision
    )


def test_weights_that_are_saved_during_a_build_are_not_kept(driver, llama, monkeypatch):
    def retrain_and_quantize(*arguments, quantize=quantizer.quantize):
        retrain(llama)
        return quantize(*arguments)

    monkeypatch.setattr(quantizer, "quantize", retrain_and_quantize)
    record = driver.finish(register_folder(driver, llama))
    assert (record.status, "changed after it was checked" in record.reason) == ("failed", True)
    assert not [path for path in driver.stored_files() if path.match("models/*/*")]


def test_a_folder_that_is_gone_is_served_from_its_artifact_while_that_lasts(driver, llama):
    first = admit(driver, register_folder(driver, llama))
    id_ = first.submission_id
    (llama / "model.safetensors").unlink()
    assert driver.build(driver.redeploy(id_))
    shutil.rmtree(llama)
    check_folders(driver.platform.registry, id_)
    assert admit(driver, driver.redeploy(id_)).quantization.damage == first.quantization.damage
    assert len(driver.jobs("quantize")) == 1
    driver.teardown(id_)
    with pytest.raises(InputError, match="its artifact is gone too"):
        check_folders(driver.platform.registry, id_)
    assert "its artifact is gone too" in refusal(driver, id_).reason


def close(repo, **how):
    vars(repo).update(token=TOKEN, **how)


LOSSES = {
    "deleted": lambda repos: repos.pop("tiny/llama"),
    "squashed": lambda repos: repos["tiny/llama"].commits.clear(),
    "private": lambda repos: close(repos["tiny/llama"]),
    "gated": lambda repos: close(repos["tiny/llama"], gated=True),
    "reward": lambda repos: repos.pop("tiny/reward"),
    "outage": lambda repos: vars(repos["tiny/llama"]).update(outage=507),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_repo_that_is_gone_is_served_from_its_artifact(driver, hub, loss):
    run = driver.register("tiny/llama")
    assert driver.build(run)
    driver.deactivate(run.submission_id)
    LOSSES[loss](hub.repos)
    assert driver.build(driver.redeploy(run.submission_id))
    assert driver.record(run.submission_id).quantization.damage
    assert len(driver.jobs("quantize")) == len(driver.jobs("tensorize")) == 1
    assert "source cannot be read, so its artifact is used" in driver.log(run.submission_id)


def test_an_artifact_that_lacks_a_file_does_not_stand_in(driver, hub):
    run = driver.register("tiny/llama")
    assert driver.build(run)
    del hub.repos["tiny/llama"]
    next(p for p in driver.stored_files() if p.match("models/*/model.safetensors")).unlink()
    record = refusal(driver, run.submission_id)
    assert "The model's source can no longer be read, and its artifact is gone too" in record.reason


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("role", ["model", "reward"])
def test_a_redeploy_gives_no_access_to_anothers_artifact(driver, hub, role, gated):
    name = {"model": "tiny/llama", "reward": "tiny/reward"}[role]
    close(hub.repos[name], gated=gated)
    assert driver.build(driver.register("tiny/llama", TOKEN))
    stranger = driver.submit("tiny/llama", revision=hub.repos["tiny/llama"].main)
    assert stranger.status == refusal(driver, stranger.submission_id).status == "failed"
    assert "artifact" not in driver.log(stranger.submission_id)
