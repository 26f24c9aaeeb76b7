import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import InputError
from audition.schemas.spec import GenerationParams
from audition.serving.reply import Reply
from audition.serving.sampler import Sampler
from audition.serving.transformers_engine import TransformersEngine
from audition.settings.pipeline import Serving
from tests.support.models import edit_json, edit_tensors, save_chat_model

PROMPT = list(range(10, 40))


def load(folder, **serving):
    tokenizer = ChatTokenizer(FolderSource(folder))
    return TransformersEngine(folder, tokenizer, Serving(**serving)), tokenizer


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_samples_equal_those_of_one_at_a_time_with_no_cache(tmp_path, family):
    folder = save_chat_model(tmp_path / family, family, dtype=torch.float32)
    engine, tokenizer = load(folder)
    params = GenerationParams(best_of=6, max_output_tokens=24, stopping_words=["e", "a"])
    model = AutoModelForCausalLM.from_pretrained(folder)
    sampler = Sampler(params, PROMPT, tokenizer.stop_ids([]))
    expected = []
    for rng in np.random.default_rng(3).spawn(6):
        reply = Reply(tokenizer, params)
        while not reply.finished:
            with torch.no_grad():
                logits = model(torch.tensor([PROMPT + reply.ids])).logits[0, -1].numpy()
            reply.append(sampler.pick(logits, reply.ids, rng))
        expected.append(reply.sample)
    assert len({sample.tokens for sample in expected}) > 2, "samples must leave at different steps"
    assert engine.generate(PROMPT, params, seed=3) == expected


def test_the_prompt_is_read_once_and_finished_samples_cost_nothing(zoo):
    engine, _ = load(zoo / "llama")
    shapes = []
    embeddings = engine._model.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, inputs: shapes.append(tuple(inputs[0].shape)))
    samples = engine.generate(PROMPT, GenerationParams(best_of=4, stopping_words=["e"]), seed=0)
    assert shapes[0] == (1, len(PROMPT))
    assert sum(rows * width for rows, width in shapes[1:]) == sum(s.tokens - 1 for s in samples)


def test_samples_that_outgrow_the_kv_cache_are_drawn_in_rounds(zoo):
    (small, _), (large, _) = load(zoo / "llama", kv_cache_mb=1), load(zoo / "llama")
    length = small._slots // 3 - len(PROMPT)  # two fit, beside the prompt's own copy
    params = GenerationParams(best_of=5, max_output_tokens=length, stopping_words=["e"])
    rows = []
    embeddings = small._model.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    assert small.generate(PROMPT, params, seed=0) == large.generate(PROMPT, params, seed=0)
    assert max(rows) == 2


def test_missing_weights_are_refused_rather_than_made_up(llama):
    edit_tensors(llama, lambda tensors: tensors.pop("model.norm.weight"))
    with pytest.raises(InputError, match=r"lacks the tensor model\.norm"):
        load(llama)


def test_an_unknown_architecture_is_the_submitters_fault(llama):
    edit_json(llama / "config.json", model_type="homemade")
    with pytest.raises(InputError, match="without remote code"):
        load(llama)
