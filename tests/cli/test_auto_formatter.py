"""`--formatter auto` in each command that takes it, and in a DAG run's conf."""

import subprocess

import pytest
import requests

from audition.serving.client import PredictorClient
from tests.support.chat_templates import TEMPLATES
from tests.support.commands import AUDITION, Shell
from tests.support.servers import eventually, free_port

AUTO = ("tiny/phi", "--formatter", "auto")


@pytest.fixture
def shell(home, hub):
    return Shell(home, HF_ENDPOINT=hub.url)


@pytest.fixture(autouse=True)
def published(hub, llama):
    (llama / "chat_template.jinja").write_text(TEMPLATES["phi"])
    hub.publish("tiny/phi", llama)


def test_check_shows_what_it_came_to_and_render_takes_it(shell):
    shown = shell.run("check", *AUTO).stdout
    assert "<|end|>\n<|assistant|>\nInes:" in shown
    assert r'replies stop at ["\n", "<|end|>"]' in shown
    assert "InferenceService" in shell.run("render", *AUTO, "--reward-repo", "tiny/reward").stdout


def test_serve_resolves_it_from_an_artifact(shell, tmp_path):
    out, port = tmp_path / "out", free_port()
    shell.run("quantize", "tiny/phi", out)
    url = f"http://127.0.0.1:{port}/v1/models/model"
    command = [AUDITION, "serve", out, "--port", str(port), *AUTO[1:]]
    with subprocess.Popen(command, env=shell.env) as server:
        try:
            eventually(lambda: server.poll() is not None or PredictorClient(url, 5).ready())
            answer = requests.post(f"{url}:predict", json={"instances": [{}]}).json()
        finally:
            server.terminate()
    assert answer["predictions"][0]["model_input"].endswith("<|end|>\n<|assistant|>\nBot:")


def test_the_record_has_the_templates_once_preflight_has_passed(driver):
    run = driver.register("tiny/phi", formatter="auto")
    assert driver.record(run.submission_id).formatter == "auto"
    assert driver.stage(run, "preflight")
    record = driver.record(run.submission_id)
    assert record.formatter.memory_template == "<|system|>\n{memory}<|end|>\n"
    assert record.generation_params.stopping_words == ("\n", "<|end|>")
    assert driver.stage(run, "preflight")
    assert driver.record(run.submission_id).formatter == record.formatter
    assert "marks turns differently" not in driver.log(run.submission_id)
