"""The judges come from the Hub through transformers, which would send any saved login."""

import pytest
from huggingface_hub import constants

from audition.errors import PlatformError
from audition.judges.classifier import load_classifier
from audition.judges.judge import load_judge
from audition.settings.gates import Endpoint, Gates
from tests.support.hub import EXPIRED


@pytest.fixture(autouse=True)
def logged_in(hub, tmp_path, monkeypatch):
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "token").write_text("mine")
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", hub.url)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # made anew, with that endpoint
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))


@pytest.fixture(params=["judge", "classifier"])
def load(request, hub, zoo):
    def load(**options):
        repo = hub.publish(f"tiny/{request.param}", zoo / request.param, **options)
        if request.param == "judge":
            return load_judge(Gates(character_judge=repo), Endpoint())
        return load_classifier(Gates(safety_classifier=repo), Endpoint())

    return load


def test_a_stale_login_blocks_no_public_model(hub, load):
    hub.bad_tokens["mine"] = EXPIRED
    assert load().name.startswith("tiny/")


@pytest.mark.parametrize("gated", [False, True])
def test_the_login_is_used_for_a_model_that_needs_it(load, gated):
    fetched, cached = (load(token="mine", gated=gated).name for _ in range(2))
    assert fetched == cached
    assert fetched.startswith("tiny/")


def test_the_operators_stale_login_is_named_and_is_no_submitters_fault(hub, load):
    hub.bad_tokens["mine"] = EXPIRED
    with pytest.raises(PlatformError, match=r"Could not load .*: The Hub token has expired"):
        load(token="mine")


def test_the_operators_under_scoped_login_is_named(hub, load):
    hub.under_scoped.add("mine")
    with pytest.raises(PlatformError, match="token lacks the permission"):
        load(token="mine", gated=True)
