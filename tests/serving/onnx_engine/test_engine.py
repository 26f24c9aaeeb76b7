import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

from audition.checkpoints.decoder_config import Unsupported
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import InputError
from audition.schemas.spec import GenerationParams
from audition.serving.onnx_engine import batcher
from audition.serving.onnx_engine.context import Context
from audition.serving.onnx_engine.engine import OnnxEngine, read_config
from audition.serving.reply import Reply
from audition.serving.sampler import Sampler
from audition.settings.pipeline import Serving
from tests.support.models import edit_json, edit_tensors
from tests.support.servers import eventually

PROMPT = list(range(10, 106))
PARAMS = GenerationParams(best_of=6, max_output_tokens=24, stopping_words=["e", "a"])
GREEDY = GenerationParams(best_of=1, temperature=0, max_output_tokens=17, min_output_tokens=17)


def load(folder, **serving):
    """The engine, and a list that gets, for each pass, the number of tokens of each request."""
    engine = OnnxEngine(folder, ChatTokenizer(FolderSource(folder)), Serving(**serving))
    run, passes = engine._batcher._run, []

    def counted(pieces):
        passes.append([len(piece.tokens) for piece in pieces])
        return run(pieces)

    engine._batcher._run = counted
    return engine, passes


def tokens_in(passes):
    return sum(map(sum, passes))


def logits_seen(engine, prompt, seed):
    """Every row that this thread's request draws from."""
    me, rows, pick = threading.get_ident(), [], Sampler.pick

    def watched(sampler, logits, *rest):
        if threading.get_ident() == me:
            rows.append(logits)
        return pick(sampler, logits, *rest)

    with mock.patch.object(Sampler, "pick", watched):
        engine.generate(prompt, PARAMS, seed)
    return np.stack(rows)


def test_samples_equal_those_of_one_at_a_time_with_no_cache(zoo, unrounded):
    engine, _ = load(zoo / "model-artifact")
    config = read_config(zoo / "model-artifact")
    sampler = Sampler(PARAMS, PROMPT, engine._tokenizer.stop_ids([]))
    expected = []
    for rng in np.random.default_rng(3).spawn(6):
        reply = Reply(engine._tokenizer, PARAMS)
        while not reply.finished:
            (piece,) = Context(config, 200).read(PROMPT + reply.ids, 200)
            reply.append(sampler.pick(engine._batcher.run_alone(piece)[0], reply.ids, rng))
        expected.append(reply.sample)
    assert len({sample.tokens for sample in expected}) > 2, "samples must leave at different steps"
    assert engine.generate(PROMPT, PARAMS, seed=3) == expected


@pytest.mark.parametrize("seed", [0, None])
def test_the_prompt_is_read_once_and_finished_samples_cost_nothing(zoo, seed):
    engine, passes = load(zoo / "model-artifact")
    samples = engine.generate(PROMPT, PARAMS, seed)
    assert tokens_in(passes) == len(PROMPT) + sum(sample.tokens - 1 for sample in samples)


@pytest.mark.parametrize(("prompt", "new"), [([*PROMPT, 7, 8], 2), (PROMPT, 8), (PROMPT[:9], 1)])
def test_only_what_is_new_is_read_and_the_samples_are_the_same(zoo, unrounded, prompt, new):
    (warm, passes), (cold, cold_passes) = (
        load(zoo / "model-artifact", prefix_cache_mb=mb) for mb in (1, 0)
    )
    for engine in (warm, cold):
        engine.generate(PROMPT, PARAMS, None)
        engine.generate(PROMPT[::-1], PARAMS, None)  # another chat comes between
    del passes[:], cold_passes[:]
    assert warm.generate(prompt, GREEDY, None) == cold.generate(prompt, GREEDY, None)
    assert (passes[0], cold_passes[0]) == ([new], [len(prompt)])


def test_eight_chats_each_go_on_from_any_of_their_samples(zoo, unrounded):
    (warm, passes), (cold, _) = (load(zoo / "model-artifact", prefix_cache_mb=n) for n in (9, 0))
    params = GREEDY.model_copy(update={"best_of": 4, "temperature": 1})
    chats = []
    for number in range(8):
        with mock.patch.object(Reply, "append", autospec=True, side_effect=Reply.append) as append:
            warm.generate(prompt := [200 + number, *PROMPT[1:]], params, None)
        chats.append([*prompt, *append.call_args_list[number % 4].args[0].ids, 7, 8])
    for chat in chats:
        passes.clear()
        np.testing.assert_allclose(
            logits_seen(warm, chat, None)[0], logits_seen(cold, chat, None)[0], atol=1e-4
        )
        assert passes[0] == [3]  # the reply's last token, which no step read, and the new ones


def test_a_seed_gives_the_same_bits_whatever_is_kept_or_going_on(zoo):
    prompt = [*PROMPT, *range(200, 211)]
    expected = logits_seen(load(zoo / "model-artifact")[0], prompt, seed=1)
    engine, passes = load(zoo / "model-artifact")
    engine.generate(prompt, PARAMS, None)
    engine.generate([*PROMPT[:75], 7, 8], PARAMS, seed=2)
    passes.clear()
    np.testing.assert_array_equal(logits_seen(engine, prompt, seed=1), expected)
    assert passes[:2] == [[32], [11]], "it reuses the 64 tokens that were read in the same chunks"

    stop = threading.Event()

    def chatter():
        while not stop.is_set():
            engine.generate(prompt, GREEDY, None)

    with ThreadPoolExecutor() as pool:
        others = [pool.submit(chatter) for _ in range(2)]
        try:
            found = [logits_seen(engine, prompt, seed=1) for _ in range(3)]
        finally:
            stop.set()
    assert [other.result() for other in others] == [None, None]
    np.testing.assert_array_equal(found, [expected] * 3)


def test_requests_without_a_seed_share_their_passes(zoo, unrounded, monkeypatch):
    monkeypatch.setattr(batcher, "_PATIENCE_SECONDS", 60)
    engine, passes = load(zoo / "model-artifact", prefix_cache_mb=0)
    prompts = [PROMPT, PROMPT[::-1], PROMPT[:9]]
    alone = [engine.generate(prompt, GREEDY, None) for prompt in prompts]
    passes.clear()
    with ThreadPoolExecutor() as pool:
        with engine._batcher.joined():  # holds the first pass back
            together = pool.map(lambda prompt: engine.generate(prompt, GREEDY, None), prompts)
            eventually(lambda: len(engine._batcher._waiting) == 3)
        assert list(together) == alone
    assert [len(each) for each in passes] == [3] * GREEDY.max_output_tokens


def test_samples_that_outgrow_the_kv_cache_are_drawn_in_rounds(zoo, unrounded):
    small, passes = load(zoo / "model-artifact", kv_cache_mb=1)
    longest = (small._cache.slots - len(PROMPT)) // 4
    params = PARAMS.model_copy(update={"max_output_tokens": longest, "min_output_tokens": 2})
    expected = load(zoo / "model-artifact")[0].generate(PROMPT, params, seed=0)
    assert small.generate(PROMPT, params, seed=0) == expected
    assert max(passes[3:]) == [4]
    assert len(small.generate(PROMPT, params, None)) == 6


def test_the_most_samples_can_each_be_as_long_as_the_limit(zoo):
    lengths = {"max_output_tokens": 1024, "min_output_tokens": 1024}
    samples = load(zoo / "model-artifact")[0].generate(
        PROMPT, GenerationParams(best_of=16, **lengths), None
    )
    assert [sample.tokens for sample in samples] == [1024] * 16


def test_a_request_too_long_for_the_kv_cache_is_told_what_to_change(zoo):
    engine, _ = load(zoo / "model-artifact", kv_cache_mb=1)
    with pytest.raises(InputError, match=r"Lower max_input_tokens.*serving\.kv_cache_mb"):
        engine.generate([5] * engine._cache.slots, PARAMS, None)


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
