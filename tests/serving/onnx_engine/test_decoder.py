import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from audition.checkpoints import shards
from audition.checkpoints.folders import quantize_into
from audition.checkpoints.source import FolderSource
from audition.serving.onnx_engine.context import Context
from audition.serving.onnx_engine.decoder import Decoder
from audition.serving.onnx_engine.engine import CHUNK, read_config
from benchmarks import quality
from tests.support.models import edit_json, edit_tensors, save_chat_model
from tests.support.real_models import CHAT_MODEL, fetch

PROMPT = np.random.default_rng(0).integers(5, 400, 150).tolist()  # more than one chunk
REPLIES = np.random.default_rng(1).integers(5, 400, (3, 12)).tolist()
LLAMA_3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def make_comparable(tensors):
    """A head that 8 bits hold exactly, and no norm or bias left at the value that does nothing."""
    generator = torch.Generator().manual_seed(0)
    for name, tensor in tensors.items():
        if tensor.ndim == 1:
            tensor += 0.2 * torch.randn(tensor.shape, generator=generator)
        elif name in ("lm_head.weight", "model.embed_tokens.weight"):
            tensor.copy_(torch.randint(-127, 128, tensor.shape, generator=generator) / 512)
            tensor[:, 0] = 127 / 512


def artifact_of(tmp_path, family="llama", scheme="w8a16", config=None, **options):
    source = save_chat_model(tmp_path / "source", family, dtype=torch.float32, **options)
    edit_tensors(source, make_comparable)
    edit_json(source / "config.json", **config or {})
    quantize_into(FolderSource(source), tmp_path / "artifact", "cpu", scheme)
    return tmp_path / "artifact"


CASES = {
    "llama": {},
    "tied, with biases": {"tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True},
    "widths that 32 does not divide": {"hidden_size": 48, "intermediate_size": 50},
    "grouped heads": {"num_attention_heads": 4, "num_key_value_heads": 2},
    "llama 3": {"rope_parameters": LLAMA_3 | {"rope_theta": 500.0}},
    "llama 3, by the old keys": {
        "config": {"rope_parameters": None, "rope_scaling": LLAMA_3, "rope_theta": 500.0}
    },
    "mistral": {"family": "mistral", "sliding_window": None},
    "mistral, with a window": {"family": "mistral", "sliding_window": 8},
    "qwen2": {"family": "qwen2"},
    "qwen3": {"family": "qwen3", "head_dim": 32},
    "w4a16": {"scheme": "w4a16", "hidden_size": 128, "intermediate_size": 192, "head_dim": 32},
    "w4a16 by channel": {"scheme": "w4a16", "intermediate_size": 50},
}


@pytest.mark.parametrize("case", CASES)
def test_the_graph_computes_what_transformers_does(tmp_path, monkeypatch, unrounded, case):
    monkeypatch.setattr(shards, "FILE_BYTES", 60_000)
    artifact = artifact_of(tmp_path, **CASES[case])
    expected = quality.logits_of(AutoModelForCausalLM.from_pretrained(artifact), PROMPT, REPLIES)
    found = quality.onnx_logits(artifact, PROMPT, REPLIES)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_a_known_prefix_gives_the_logits_of_a_cold_prompt(tmp_path, unrounded):
    config = read_config(artifact := artifact_of(tmp_path))
    decoder = Decoder(artifact, config)

    def read(*known):
        context = Context(config, len(PROMPT), known)
        return [decoder.run([piece])[0] for piece in context.read(PROMPT, CHUNK)][-1], context.kv

    cold, kv = read()
    np.testing.assert_allclose(read(kv[:, :, :60], kv[:, :, 60:100])[0], cold, atol=1e-5)
    assert np.abs(read(kv[:, :, :100] * 0)[0] - cold).max() > 0.01


def test_requests_in_one_pass_get_the_logits_that_they_get_alone(tmp_path, unrounded):
    config = read_config(artifact := artifact_of(tmp_path))
    decoder = Decoder(artifact, config)

    def pieces():
        """A step of three samples, a prompt's middle, a whole prompt, and a step of one."""
        first, second, third, fourth = (Context(config, slots) for slots in (30, 200, 9, 60))
        decoder.run([*first.read(PROMPT[:20], CHUNK), *fourth.read(PROMPT[50:100], CHUNK)])
        return [
            first.branch({0: 5, 1: 6, 3: 7}, 20),
            next(second.read(PROMPT, CHUNK)),
            next(third.read(PROMPT[-9:], CHUNK)),
            fourth.branch({0: 8}, 50),
        ]

    together = decoder.run(pieces())
    assert [len(logits) for logits in together] == [3, 0, 1, 1]
    for logits, piece in zip(together, pieces(), strict=True):
        np.testing.assert_allclose(logits, decoder.run([piece])[0], atol=1e-5)


@pytest.mark.real_models
def test_a_real_model_stays_within_the_kl_limit():
    _, prefill, decode = quality.measure(fetch(CHAT_MODEL), ["w8a16"])["w8a16"]
    assert 0 < prefill <= 0.012
    assert 0 < decode <= 0.012
