"""A submission file's `hf_token`, in the commands that open a repo themselves."""

import json
import signal

import pytest

from audition.serving import app

TOKEN = "unlike-any-pattern"


@pytest.mark.parametrize("command", ["serve", "render"])
def test_it_opens_a_private_repo_and_is_never_shown(
    run, home, hub, zoo, tmp_path, monkeypatch, command
):
    served = []
    monkeypatch.setattr(app, "serve", lambda config, *_: served.append(config))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    env = {"AUDITION_HOME": str(home), "HF_ENDPOINT": hub.url}
    repo = hub.publish("tiny/private", zoo / "second", token=TOKEN)
    fields = {"model_repo": repo, "reward_repo": "tiny/reward", "platform": "vllm"}
    (file := tmp_path / "private.json").write_text(json.dumps(fields | {"hf_token": TOKEN}))

    shown = run(command, file, env=env).output + repr(served)
    assert served or "InferenceService" in shown
    assert TOKEN in hub.tokens_seen
    assert TOKEN not in shown
