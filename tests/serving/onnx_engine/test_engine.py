import shutil

import numpy as np
import pytest

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.schemas.spec import GenerationParams
from audition.serving.onnx_engine import graph
from audition.serving.onnx_engine.architecture import Unsupported
from audition.serving.onnx_engine.engine import OnnxEngine
from audition.serving.reply import Reply
from audition.serving.sampler import Sampler
from audition.settings.pipeline import Serving
from tests.support.models import edit_json, edit_tensors

PROMPT = list(range(10, 42))
PARAMS = GenerationParams(best_of=6, max_output_tokens=24, stopping_words=["e", "a"])


@pytest.fixture(autouse=True)
def float_activations(monkeypatch):
    """Rounding them to 8 bits magnifies the order of a sum until it can change a sample."""
    monkeypatch.setattr(graph, "_INT8_ACTIVATIONS", 0)


def load(folder, cache=1):
    """The engine, and a list that gets the number of tokens in each pass through its graph."""
    engine, passes = (
        OnnxEngine(folder, ChatTokenizer(FolderSource(folder)), Serving(prefix_cache_mb=cache)),
        [],
    )
    run = engine._decoder._run
    engine._decoder._run = lambda tokens, wanted: passes.append(len(tokens)) or run(tokens, wanted)
    return engine, passes


def test_samples_equal_those_of_one_at_a_time_with_no_cache(zoo):
    engine, _ = load(zoo / "model-artifact")
    sampler = Sampler(PARAMS, PROMPT, engine._tokenizer.stop_ids([]))
    expected = []
    for rng in np.random.default_rng(3).spawn(6):
        reply = Reply(engine._tokenizer, PARAMS)
        while not reply.finished:
            logits = engine._decoder.read(PROMPT + reply.ids, room=0)[-1]
            reply.append(sampler.pick(logits, reply.ids, rng))
        expected.append(reply.sample)
    assert len({sample.tokens for sample in expected}) > 2, "samples must leave at different steps"
    assert engine.generate(PROMPT, PARAMS, seed=3) == expected


def test_the_prompt_is_read_once_and_finished_samples_cost_nothing(zoo):
    engine, passes = load(zoo / "model-artifact")
    samples = engine.generate(PROMPT, PARAMS, seed=0)
    assert passes[0] == len(PROMPT)
    assert sum(passes[1:]) == sum(sample.tokens - 1 for sample in samples)


@pytest.mark.parametrize(("prompt", "new"), [([*PROMPT, 7, 8], 2), (PROMPT, 8), (PROMPT[:9], 1)])
def test_only_what_is_new_is_read_and_the_samples_are_the_same(zoo, prompt, new):
    (warm, passes), (cold, cold_passes) = (load(zoo / "model-artifact", n) for n in (1, 0))
    for engine in (warm, cold):
        engine.generate(PROMPT, PARAMS, seed=0)
        engine.generate(PROMPT[::-1], PARAMS, seed=0)  # another chat comes between
    del passes[:], cold_passes[:]
    assert warm.generate(prompt, PARAMS, seed=1) == cold.generate(prompt, PARAMS, seed=1)
    assert (passes[0], cold_passes[0]) == (new, len(prompt))


@pytest.fixture
def artifact(zoo, tmp_path):
    return shutil.copytree(zoo / "model-artifact", tmp_path / "artifact")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model_type": "gemma"}, "the architecture gemma"),
        ({"quantization_config": None}, "weights in this format"),
        ({"hidden_act": "gelu"}, "the activation gelu"),
        ({"rope_scaling": {"type": "yarn", "factor": 4}}, "RoPE of the type yarn"),
        ({"partial_rotary_factor": 0.5}, "partial RoPE"),
        ({"use_sliding_window": True}, "only some layers"),
        ({"head_dim": 8}, "heads 8 wide"),
        ({"num_attention_heads": 0}, "sizes unclear"),
        ({"num_key_value_heads": 2}, "these tensors"),
    ],
)
def test_what_the_graph_would_get_wrong_is_declined(artifact, change, reason):
    edit_json(artifact / "config.json", **change)
    with pytest.raises(Unsupported, match=reason):
        load(artifact)


def test_a_missing_tensor_is_declined(artifact):
    edit_tensors(artifact, lambda tensors: tensors.pop("model.norm.weight"))
    with pytest.raises(Unsupported, match=r"without the tensor model\.norm"):
        load(artifact)
