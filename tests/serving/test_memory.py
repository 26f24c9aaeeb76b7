import subprocess
import sys

import pytest

from audition.schemas.record import ModelFacts
from audition.serving.memory import model_memory_gb, reward_memory_gb
from audition.settings.pipeline import Serving
from tests.support.models import save_chat_model
from tests.support.serving import check


def facts(millions, architecture="LlamaForCausalLM", **fields):
    parameters = millions * 10**6
    return ModelFacts(
        revision="", architecture=architecture, parameters=parameters, bytes=1, **fields
    )


@pytest.mark.parametrize(
    ("family", "scheme", "onnx"),
    [
        ("llama", "w8a16", True),
        ("qwen3", "w4a16", True),
        ("llama", "fp8", False),
        ("gemma", "w8a16", False),
        ("gpt2", "w8a16", False),
    ],
)
def test_preflight_records_which_engine_will_serve(tmp_path, family, scheme, onnx):
    assert check(save_chat_model(tmp_path / "model", family), scheme=scheme).model.onnx is onnx


def test_the_demo_model_and_an_8b_fit_their_machines():
    reward = reward_memory_gb(facts(23))
    assert reward < 0.2
    assert model_memory_gb(facts(362, onnx=True), Serving()) + reward < 2.5
    assert model_memory_gb(facts(8030, onnx=True), Serving()) + reward < 12


def test_the_estimate_follows_the_engine_and_the_cache():
    onnx, floats = (model_memory_gb(facts(1000, onnx=each), Serving()) for each in (True, False))
    assert floats > onnx + 3
    assert model_memory_gb(facts(1000), Serving()) == onnx  # as 0.1.0 stored it
    assert model_memory_gb(facts(1000, "GPT2LMHeadModel"), Serving()) == floats
    assert model_memory_gb(facts(1000), Serving(kv_cache_mb=3000)) == pytest.approx(onnx + 2)


def test_estimating_imports_no_numerical_library():
    program = "import sys, audition.serving.memory; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "onnx", "onnxruntime", "torch"}.intersection(imported)
