import shutil
import tracemalloc

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from audition.artifacts.folder import FolderStore
from audition.artifacts.tensor_errors import stored_worst
from audition.checkpoints import paired_weights
from audition.checkpoints.checkpoint import read_checkpoint
from audition.checkpoints.damage import TOKENS, chat_text, measure_damage
from audition.checkpoints.families import QUANTIZED_FAMILIES
from audition.checkpoints.folders import quantize_into
from audition.checkpoints.hub import Hub
from audition.checkpoints.kernel import dequantize
from audition.checkpoints.paired_weights import PairedWeights
from audition.checkpoints.schemes import layout_of
from audition.checkpoints.source import FolderSource, read_json
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import InputError
from tests.support.models import as_pickle, edit_json, edit_tensors, mean_kl, save_chat_model

CASES = {
    **{family: {"family": family} for family in sorted(QUANTIZED_FAMILIES)},
    "tied": {"tie_word_embeddings": True},
    "biases": {"attention_bias": True, "mlp_bias": True},
    "fp16": {"dtype": torch.float16},
    "sliding": {"family": "mistral", "sliding_window": 8},
    "sliding in turns": {
        "family": "gemma3_text",
        "sliding_window": 8,
        "layer_types": ["sliding_attention", "full_attention"],
    },
    "capped": {"family": "gemma2", "final_logit_softcapping": 0.5, "attn_logit_softcapping": 0.5},
    "scaled RoPE": {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 100.0}},
    "normed heads": {"family": "phi", "qk_layernorm": True},
    "experts in some layers": {"family": "qwen2_moe", "mlp_only_layers": [0]},
}


def measured(source, tmp_path, scheme="w4a16"):
    quantize_into(source, tmp_path / "out", "cpu", scheme)
    return measure_damage(read_checkpoint(source), tmp_path / "out", tmp_path)


def logits_of(folder):
    ids = ChatTokenizer(FolderSource(folder)).encode(chat_text())[:TOKENS]
    options = {"dtype": torch.float32, "attn_implementation": "eager"}
    with torch.no_grad():
        return AutoModelForCausalLM.from_pretrained(folder, **options)(torch.tensor([ids])).logits


def rounded_copy(source, artifact, target):
    """The source with the artifact's weights in float32, which transformers loads as any model."""
    layout = layout_of(read_json(FolderSource(artifact), "config.json"))
    stored, tensors = (load_file(folder / "model.safetensors") for folder in (artifact, source))
    for name, tensor in tensors.items():
        if f"{name}_scale" in stored:
            levels = stored[name + layout.suffix].view(torch.uint8).numpy()
            scales = stored[f"{name}_scale"].float().numpy().ravel()
            tensors[name] = torch.from_numpy(dequantize(levels, scales, tensor.shape[1], layout))
    save_file(tensors, shutil.copytree(source, target) / "model.safetensors", {"format": "pt"})
    return target


@pytest.mark.parametrize("case", CASES)
def test_it_agrees_with_whole_models_in_transformers(tmp_path, monkeypatch, case):
    monkeypatch.setattr(paired_weights, "BLOCK_ELEMENTS", 1500)  # so that every weight is in parts
    source = save_chat_model(tmp_path / "source", **CASES[case])

    def vary_the_constant(tensors):  # biases begin as zeros, and norms as ones or zeros
        for tensor in (tensor for tensor in tensors.values() if tensor.dim() == 1):
            tensor += torch.linspace(-0.3, 0.3, len(tensor))

    edit_tensors(source, vary_the_constant)
    damage = measured(FolderSource(source), tmp_path)
    rounded = rounded_copy(source, tmp_path / "out", tmp_path / "rounded")
    p, q = (logits_of(folder).double().log_softmax(-1) for folder in (source, rounded))
    assert damage.mean_kl == pytest.approx(float((p.exp() * (p - q)).sum(-1).mean()), rel=1e-3)
    agreement = float((p.argmax(-1) == q.argmax(-1)).double().mean())
    assert (damage.top1_agreement, damage.tokens) == (pytest.approx(agreement, abs=0.006), TOKENS)


@pytest.mark.parametrize(("scheme", "pickled"), [("w8a16", False), ("w4a16", True)])
def test_it_agrees_with_transformers_reading_the_artifact(llama, tmp_path, scheme, pickled):
    source = FolderSource(as_pickle(llama) if pickled else llama)
    damage = measured(source, tmp_path, scheme)
    ids = ChatTokenizer(source).encode(chat_text())[:TOKENS]
    assert damage.mean_kl == pytest.approx(mean_kl(llama, tmp_path / "out", ids), rel=0.05)
    assert 0.5 < damage.top1_agreement <= 1


@pytest.mark.parametrize("pickled", [False, True])
def test_shards_are_fetched_once_and_deleted_as_their_layers_pass(
    hub, tmp_path, monkeypatch, pickled
):
    whole = save_chat_model(tmp_path / "whole", num_hidden_layers=12)
    sharded = save_chat_model(tmp_path / "sharded", num_hidden_layers=12, shard_size="20KB")
    if pickled:
        index = sharded / "model.safetensors.index.json"
        for shard in sharded.glob("*.safetensors"):
            torch.save(load_file(shard), shard.with_suffix(".bin"))
            shard.unlink()
        places = index.read_text().replace(".safetensors", ".bin")
        index.rename(sharded / "pytorch_model.bin.index.json").write_text(places)
    expected = measured(FolderSource(whole), tmp_path)
    (scratch := tmp_path / "scratch").mkdir()
    on_disk, before = [], PairedWeights.before

    def counting(weights, module):
        on_disk.append(len(list(scratch.iterdir())))
        return before(weights, module)

    monkeypatch.setattr(PairedWeights, "before", counting)
    checkpoint = read_checkpoint(Hub(hub.url).open(hub.publish("tiny/sharded", sharded)))
    assert measure_damage(checkpoint, tmp_path / "out", scratch) == expected
    assert len(set(hub.downloads)) == len(hub.downloads) >= 10
    assert 0 < max(on_disk) <= 4
    assert not list(scratch.iterdir())


def test_no_tensor_is_ever_in_memory_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(paired_weights, "BLOCK_ELEMENTS", 1 << 15)
    sizes = {"vocab_size": 40_000, "intermediate_size": 40_000, "num_hidden_layers": 1}
    source = FolderSource(save_chat_model(tmp_path / "source", **sizes))
    measured(source, tmp_path)  # which also imports all that it needs
    tracemalloc.start()  # sees NumPy's arrays, which every weight is read into
    try:
        measure_damage(read_checkpoint(source), tmp_path / "out", tmp_path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 40_000 * 32 * 4


def test_a_config_that_transformers_cannot_run_is_the_submitters_to_mend(llama, tmp_path):
    edit_json(llama / "config.json", hidden_act="none such")
    with pytest.raises(InputError, match=r"transformers cannot run the source model .*none such"):
        measured(FolderSource(llama), tmp_path)


def test_a_tensor_with_outliers_is_the_worst(llama, tmp_path):
    name = "model.layers.1.mlp.up_proj.weight"
    edit_tensors(llama, lambda tensors: tensors[name][:, 0].fill_(1))
    quantize_into(FolderSource(llama), tmp_path / "out", "cpu")
    worst, second, *_ = stored_worst(FolderStore(tmp_path), "out/")
    # Rounding errs by a step over the root of 12, here in 31 weights of a row whose norm is 1.14.
    assert (worst.name, worst.error) == (
        name,
        pytest.approx((31 / 12) ** 0.5 / 127 / 1.14, rel=0.1),
    )
    assert second.error < worst.error
