"""The benchmark's code, on a tiny model and stand-ins, so that it works where there is a GPU."""

import os
import re
from unittest import mock

import pytest

from audition.lifecycle.platform import embedded_platform
from audition.schemas.record import ModelFacts
from audition.settings import Settings
from benchmarks import gpu
from tests.support import vllm
from tests.support.sampling import long_on_stack

LLAMA = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "vocab_size": 3000,
}
REWARD = {"n_embd": 16, "n_layer": 1, "n_head": 1}


def test_without_a_gpu_it_says_so_and_writes_nothing(machine, tmp_path, capsys):
    machine()
    gpu.measure(tmp_path / "absent", LLAMA, REWARD)
    assert "Nothing was measured on a GPU, since no NVIDIA GPU" in capsys.readouterr().out


def test_its_models_fit_an_l4(machine):
    vllm.install(machine(("NVIDIA L4", 23034, 8.9)))
    sizing = embedded_platform(Settings(capacity={"job_memory_gb": gpu.JOB_GB})).sizing
    model, reward = (
        ModelFacts(revision="", architecture="", parameters=millions * 10**6, bytes=1)
        for millions in (8031, 435)  # GPT-2 medium has Llama's vocabulary here
    )
    assert sizing.service(model) + sizing.reward(reward) < sizing.budget.for_services


@pytest.mark.stack
@long_on_stack(5)
def test_it_reports_every_figure(machine, tmp_path, capsys, monkeypatch):
    # Too old a driver for torch, so that only the stand-in for vLLM is taken to use the GPU.
    vllm.install(machine(("NVIDIA H100", 81559, 9.0), driver="470.1"))
    monkeypatch.setattr(gpu, "CALLERS", (1, 8))
    with mock.patch.dict(os.environ):
        gpu.measure(tmp_path, LLAMA, REWARD)
    printed = capsys.readouterr().out
    assert re.findall(r"^\| ([\w ]+) \| \d", printed, re.MULTILINE) == [
        "the CPUs",
        "vLLM",
        "1",
        "8",
    ]
