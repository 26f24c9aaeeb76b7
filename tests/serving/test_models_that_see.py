"""Repos whose language model is under `text_config`, from preflight to a reply's logits."""

import json
from unittest import mock

import pytest
import torch
import transformers
from safetensors.torch import load_file

from audition.checkpoints.adapters.source import with_base
from audition.checkpoints.damage import measure_damage
from audition.checkpoints.folders import quantize_into
from audition.checkpoints.hub import Hub
from audition.checkpoints.preflight import read_chat_model
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.checkpoints.vllm_support import vllm_problem
from audition.errors import InputError
from audition.schemas.spec import GenerationParams
from audition.serving.transformers_engine import TransformersEngine
from audition.settings.pipeline import Serving
from tests.support.adapters import merged_by_peft, save_adapter
from tests.support.models import VOCABULARY, as_pickle, edit_json, load_chat_model, save_tokenizer
from tests.support.serving import check, served_kl

SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
TEXT = SMALL | {"vocab_size": VOCABULARY, "num_hidden_layers": 2, "num_key_value_heads": 1}
TEXT |= {"head_dim": 16, "initializer_range": 0.1, "eos_token_id": 1, "pad_token_id": 4}
EYES = SMALL | {"num_hidden_layers": 1, "image_size": 28, "patch_size": 14}
QWEN_EYES = SMALL | {"depth": 1, "num_heads": 2, "out_hidden_size": 32}
ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
# Of each: what its text_config adds, its vision_config, and the class that is served.
FAMILIES = {
    "gemma3": ({}, EYES, "Gemma3ForCausalLM"),
    "gemma4": (
        {"vocab_size_per_layer_input": VOCABULARY, "hidden_size_per_layer_input": 8}
        | {"final_logit_softcapping": 2.0},
        EYES | {"num_key_value_heads": 2, "head_dim": 16, "position_embedding_size": 16},
        "Gemma4ForCausalLM",
    ),
    "qwen3_5": (
        {"layer_types": ["linear_attention", "full_attention"], "linear_num_value_heads": 2}
        | {"linear_num_key_heads": 2, "linear_key_head_dim": 16, "linear_value_head_dim": 16},
        QWEN_EYES,
        "Qwen3_5ForCausalLM",
    ),
    "mistral3": ({"model_type": "mistral"}, EYES, "MistralForCausalLM"),
    "idefics3": ({"model_type": "llama"}, EYES, "LlamaForCausalLM"),
    "cohere2_vision": ({"model_type": "cohere2", "logit_scale": 0.1}, EYES, "Cohere2ForCausalLM"),
    "qwen3_vl": ({"rope_parameters": ROPE}, QWEN_EYES, "Qwen3VLForConditionalGeneration"),
}


def save(folder, family, tied=False, **options):
    text, eyes, _ = FAMILIES[family]
    more = {"alignment_intermediate_size": 16} if family == "cohere2_vision" else {}
    config = transformers.CONFIG_MAPPING[family](
        text_config=TEXT | text | {"tie_word_embeddings": tied},
        vision_config=dict(eyes),
        tie_word_embeddings=tied,
        initializer_range=0.1,
        mm_tokens_per_image=4,
        **more,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.AutoModelForImageTextToText.from_config(config)
    model.save_pretrained(folder, **options)
    return save_tokenizer(folder)


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


@pytest.mark.parametrize("family", FAMILIES)
def test_it_is_served_as_text_with_the_sources_logits(tmp_path, family):
    source, out = save(tmp_path / "source", family), tmp_path / "out"
    assert served_kl(source, out, "none") < 1e-8
    facts, whole = check(source).model, family == "qwen3_vl"
    assert facts.architecture == FAMILIES[family][2]
    assert any("vis" in name for name in load_file(out / "model.safetensors")) == whole
    assert "cannot run alone" in vllm_problem(facts) if whole else vllm_problem(facts) is None


@pytest.mark.parametrize(
    ("family", "scheme", "most"),
    [
        ("gemma3", "w8a16", 1e-3),
        ("mistral3", "w4a16", 0.05),
        ("idefics3", "fp8", 0.01),
        ("gemma4", "w8a16", 1e-8),
    ],
)
def test_tied_and_in_shards_under_the_newer_names(tmp_path, family, scheme, most):
    options = {"save_original_format": False, "max_shard_size": "40KB"}
    source, out = save(tmp_path / "source", family, tied=True, **options), tmp_path / "out"
    assert served_kl(source, out, scheme) < most
    if family != "gemma4":  # which is not quantized
        assert (
            0 < measure_damage(read_chat_model(FolderSource(source)), out, tmp_path).mean_kl < most
        )


def test_what_text_config_leaves_out_is_as_transformers_has_it(tmp_path):
    source = as_pickle(save(tmp_path / "source", "mistral3"))
    text = config_of(source)["text_config"]
    del text["model_type"], text["max_position_embeddings"]
    edit_json(source / "config.json", text_config=text)
    assert served_kl(source, tmp_path / "out") < 1e-3
    assert check(source).model.context == transformers.MistralConfig().max_position_embeddings


@pytest.mark.parametrize("family", ["gemma4", "mistral3", "qwen3_vl"])
def test_an_adapter_changes_its_language_model(tmp_path, family):
    base, out = save(tmp_path / "base", family), tmp_path / "out"
    adapter = save_adapter(tmp_path / "adapter", base, modules_to_save=["lm_head"])
    quantize_into(with_base(Hub(""), FolderSource(adapter), str(base)), out, "cpu", "none")
    found, expected, before = (
        model(input_ids=torch.arange(5, 20)[None]).logits
        for model in (load_chat_model(out), merged_by_peft(adapter, base), load_chat_model(base))
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(found, before, atol=0.01)


def test_a_config_may_name_the_class_of_its_language_model(tmp_path):
    source = save(tmp_path / "source", "gemma3")
    edit_json(source / "config.json", architectures=["Gemma3ForCausalLM"])
    assert served_kl(source, tmp_path / "out") < 1e-3


@pytest.mark.parametrize("family", ["gemma4", "qwen3_5", "qwen3_vl"])
def test_several_samples_are_those_that_are_drawn_one_at_a_time(tmp_path, family):
    out = tmp_path / "out"
    quantize_into(FolderSource(save(tmp_path / "source", family)), out, "cpu")
    engine = TransformersEngine(out, ChatTokenizer(FolderSource(out)), Serving())
    params, prompt = GenerationParams(best_of=3, max_output_tokens=6), list(range(5, 20))
    together = engine.generate(prompt, params, seed=0)
    with mock.patch("audition.serving.transformers_engine.samples_at_once", return_value=1):
        assert engine.generate(prompt, params, seed=0) == together
    assert len(set(together)) == 3


NEWER = {"architectures": ["NewerForConditionalGeneration"], "model_type": "newer"}


def test_a_family_that_transformers_lacks_is_served_if_its_language_model_is_known(tmp_path):
    known, newer = (save(tmp_path / name, "mistral3") for name in ("known", "newer"))
    edit_json(newer / "config.json", **NEWER)
    assert served_kl(newer, tmp_path / "out", reference=known) < 1e-3
    assert "served as a plain mistral" in check(newer).warnings[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (NEWER | {"auto_map": {"AutoModel": "own.Model"}}, "needs the code in its repo"),
        (NEWER | {"text_config": {"model_type": "newer_text"}}, "neither that nor its language"),
        ({"is_encoder_decoder": True}, "not a chat model"),
        ({"architectures": ["Mistral3ForSequenceClassification"]}, "not a chat model"),
        (
            {"architectures": ["ShieldGemma2ForImageClassification"], "model_type": "shieldgemma2"},
            "not a chat model",
        ),
    ],
)
def test_what_cannot_continue_text_is_refused(tmp_path, changes, message):
    edit_json(save(tmp_path, "mistral3") / "config.json", **changes)
    with pytest.raises(InputError, match=message):
        check(tmp_path)


def test_a_model_for_audio_is_refused(llama):
    config = transformers.VoxtralConfig(architectures=["VoxtralForConditionalGeneration"])
    config.save_pretrained(llama)
    with pytest.raises(InputError, match=r"not a chat model.*Voxtral"):
        check(llama)
