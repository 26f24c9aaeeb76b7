"""Each layout of model, from preflight to a predictor's reply."""

import pytest
import torch
import transformers
from safetensors.torch import load_file

from audition.checkpoints.checkpoint import read_checkpoint
from audition.checkpoints.damage import measure_damage
from audition.checkpoints.families import QUANTIZED_FAMILIES
from audition.checkpoints.source import FolderSource
from tests.support.models import save_chat_model
from tests.support.serving import served_kl

CASES = {
    **{family: {"family": family} for family in sorted(QUANTIZED_FAMILIES)},
    "gpt2": {"family": "gpt2"},
    "fp32": {"dtype": torch.float32},
    "fp16": {"dtype": torch.float16},
    "llama with biases": {"attention_bias": True, "mlp_bias": True},
    "phi with normed heads": {"family": "phi", "qk_layernorm": True},
    "experts in some layers": {"family": "qwen2_moe", "mlp_only_layers": [0]},
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_served_close_to_its_source(tmp_path, case):
    source, out = save_chat_model(tmp_path / "source", **CASES[case]), tmp_path / "out"
    assert served_kl(source, out) < 1e-3
    if case != "gpt2":
        damage = measure_damage(read_checkpoint(FolderSource(source)), out, tmp_path)
        assert 0 < damage.mean_kl < 2e-3


@pytest.mark.parametrize(("family", "scheme"), [("mixtral", "w4a16"), ("qwen2_moe", "fp8")])
def test_experts_are_quantized_and_routers_are_not(tmp_path, family, scheme):
    source, out = save_chat_model(tmp_path / "source", family), tmp_path / "out"
    assert served_kl(source, out, scheme) < 0.05
    before, after = (load_file(folder / "model.safetensors") for folder in (source, out))
    routers = [name for name in before if name.endswith("gate.weight")]
    experts = [name for name in before if ".experts." in name]
    assert len(routers) >= 2
    assert all(torch.equal(before[name], after[name]) for name in routers)
    assert len(experts) == 2 * 3 * 3
    assert all(f"{name}_scale" in after for name in experts)


def test_experts_that_are_saved_stacked_are_served_as_they_are(tmp_path):
    source = save_chat_model(tmp_path / "source", "mixtral")
    model = transformers.AutoModelForCausalLM.from_pretrained(source)
    model.save_pretrained(source, save_original_format=False)
    assert served_kl(source, tmp_path / "out") < 1e-6
