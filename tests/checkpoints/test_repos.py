"""Model repos as people publish them."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

from audition.checkpoints.architectures import known_architectures
from audition.checkpoints.checkpoint import read_checkpoint
from audition.checkpoints.damage import measure_damage
from audition.checkpoints.folders import quantize_into
from audition.checkpoints.hub import Hub
from audition.checkpoints.source import FolderSource
from audition.errors import InputError
from scripts.list_architectures import architectures
from tests.support.models import as_pickle, edit_json, edit_tensors, save_chat_model
from tests.support.serving import check, served_kl

TABLE, HEAD = "model.embed_tokens.weight", "lm_head.weight"
UP = "model.layers.0.mlp.up_proj.weight"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def quantized(zoo, tmp_path):
    return shutil.copytree(zoo / "model-artifact", tmp_path / "quantized")


def quantize(folder, out, scheme="w8a16"):
    return quantize_into(FolderSource(folder), out, "cpu", scheme)


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


def config(**changes):
    return lambda folder: edit_json(folder / "config.json", **changes)


def tensors(change):
    return lambda folder: edit_tensors(folder, change)


def adding(name, *shape, dtype=torch.float32):
    return tensors(lambda found: found.update({name: torch.ones(shape, dtype=dtype)}))


def without(ending):
    return tensors(lambda found: [found.pop(n) for n in list(found) if n.endswith(ending)])


def renaming(old, new):
    return tensors(lambda t: t.update({name.replace(old, new): t.pop(name) for name in list(t)}))


def as_sharded_pickle(folder):
    found = load_file(folder / "model.safetensors")
    places = {name: f"pytorch_model-{n % 2}.bin" for n, name in enumerate(found)}
    for file in set(places.values()):
        torch.save({name: found[name] for name in found if places[name] == file}, folder / file)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": places}))
    (folder / "model.safetensors").unlink()
    return places


OWN_CODE = {"AutoModelForCausalLM": "modeling.Model"}
REFUSED = {
    "another width": (config(hidden_size=48), r"embed_tokens.* calls for \[400, 48\]"),
    "other heads": (config(num_key_value_heads=2), r"k_proj.* shape \[16, 32\]"),
    "a size as text": (config(hidden_size="32"), "hidden_size: should be a valid integer"),
    "biases in the config alone": (config(attention_bias=True), "lacks the tensor .*q_proj.bias"),
    "biases in the weights alone": (adding(UP.replace("weight", "bias"), 64), "has no place"),
    "a tensor that no layer has": (without("up_proj.weight"), f"lacks the tensor {UP}"),
    "no final norm": (without("model.norm.weight"), "lacks the tensor model.norm"),
    "no head": (without(HEAD), "has no lm_head.weight"),
    "a head of another size": (adding(HEAD, 401, 32), r"lm_head.* calls for \[400, 32\]"),
    "a gap in the layers": (renaming("layers.1", "layers.5"), "lacks the tensor model.layers.1"),
    "an adapter left in": (adding(UP.replace("weight", "lora_A.weight"), 4, 32), "Merge any"),
    "GPTQ with no word of it": (renaming("proj.weight", "proj.qweight"), "already quantized"),
    "integers": (adding(UP, 64, 32, dtype=torch.int8), "is I8. Submit 16- or 32-bit"),
    "AWQ": (config(quantization_config={"quant_method": "awq"}), "already quantized"),
    "its own code": (config(architectures=["MyForCausalLM"], auto_map=OWN_CODE), "never run"),
    "an unknown type": (config(model_type="homemade"), "'homemade', which transformers cannot"),
    "an encoder with a head": (
        config(model_type="bert", architectures=["BertLMHeadModel"]),
        "cannot run as a chat model",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_preflight_refuses(llama, case):
    change, message = REFUSED[case]
    change(llama)
    with pytest.raises(InputError, match=message):
        check(llama)


def test_the_list_of_architectures_is_that_of_transformers():
    assert known_architectures() == architectures(), "run scripts/list_architectures.py"


def test_clutter_is_not_fetched_and_changes_nothing(tmp_path, hub, out):
    source = save_chat_model(tmp_path / "source", shard_size="40KB")
    clean = quantize(source, tmp_path / "clean")
    (source / "checkpoint-500").mkdir()
    for file in (
        *("consolidated.safetensors", "checkpoint-500/model.safetensors", "mergekit_config.yml"),
        *("pytorch_model.bin", "training_args.bin", "q4.gguf", "adapter_config.json"),
    ):
        (source / file).write_text("not to be opened")
    assert quantize_into(Hub(hub.url).open(hub.publish("a/b", source)), out, "cpu") == clean
    assert [file for _, file in hub.downloads] == sorted(p.name for p in source.glob("model-*"))


@pytest.mark.parametrize(
    "change",
    [
        adding("model.layers.0.self_attn.rotary_emb.inv_freq", 8),
        adding("v_head.summary.weight", 1, 32),
        config(architectures=["LLaMAForCausalLM"]),
        config(auto_map=OWN_CODE),
        config(vocab_size=300),
        config(vocab_size=500, pad_token_id=450),
        config(tie_word_embeddings=True),
    ],
    ids=["RoPE's table", "a value head", "an old name", "code", "fewer", "more words", "a flag"],
)
def test_what_can_be_mended_gives_the_clean_repos_artifact(zoo, llama, out, change):
    change(llama)
    built, clean = quantize(llama, out), zoo / "model-artifact"
    assert config_of(out) == config_of(clean)
    assert (out / "model.safetensors").read_bytes() == (clean / "model.safetensors").read_bytes()
    assert built.parameters == check(zoo / "llama").model.parameters


@pytest.mark.parametrize("absent", [HEAD, TABLE, "neither"])
def test_tied_embeddings_are_served_as_transformers_loads_them(llama, out, absent):
    config(tie_word_embeddings=True)(llama)
    without(absent)(llama)
    assert served_kl(llama, out) < 1e-3
    has_head = HEAD in load_file(out / "model.safetensors")
    assert config_of(out)["tie_word_embeddings"] == (not has_head) == (absent != "neither")


def test_a_row_of_zeros_is_fine(llama, out):
    edit_tensors(llama, lambda found: [found[name][7].zero_() for name in (UP, HEAD, TABLE)])
    assert served_kl(llama, out) < 1e-3


def test_a_table_shorter_than_the_tokenizer_is_served_with_a_warning(tmp_path, out):
    source = save_chat_model(tmp_path / "source", vocab_size=270)
    assert "embedding table has no row for" in check(source).warnings[0]
    assert served_kl(source, out) < 1e-3


def test_a_padded_table_is_served(tmp_path, out):
    source = save_chat_model(tmp_path / "source", vocab_size=2048)
    assert check(source).warnings == []
    assert served_kl(source, out) < 1e-3


@pytest.mark.parametrize("key", ["rope_scaling", "rope_parameters"])
def test_rope_and_the_chat_template_are_carried_over_as_they_are(llama, out, key):
    rope = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    rope |= {"original_max_position_embeddings": 16}
    source = {name: value for name, value in config_of(llama).items() if "rope" not in name}
    old = key == "rope_scaling"
    source |= {key: rope, "rope_theta": 50.0} if old else {key: rope | {"rope_theta": 50.0}}
    (llama / "config.json").write_text(json.dumps(source), "utf-8-sig")
    (llama / "chat_template.jinja").write_text("{{ messages }}")
    reference = shutil.copytree(llama, llama.with_name("reference"))
    (reference / "config.json").write_text(json.dumps(source))
    assert served_kl(llama, out, reference=reference) < 1e-3
    assert {k: v for k, v in config_of(out).items() if k != "quantization_config"} == source
    assert (out / "chat_template.jinja").read_text() == "{{ messages }}"


def test_sharded_pickles_are_served_and_no_other_pickle_is_opened(zoo, llama, out):
    as_sharded_pickle(llama)
    (llama / "optimizer.bin").write_text("not to be opened")
    assert served_kl(llama, out, reference=zoo / "llama") < 1e-3


def test_pickles_are_checked_once_they_are_open(llama, out):
    places = as_sharded_pickle(llama)
    config(intermediate_size=128)(llama)
    with pytest.raises(InputError, match=r"calls for \[128, 32\]"):
        quantize(llama, out)
    edit_json(llama / "pytorch_model.bin.index.json", weight_map=places | {"ghost": places[UP]})
    with pytest.raises(InputError, match="disagree about the tensor ghost"):
        quantize(llama, out)
    assert not out.exists()


def test_a_small_pickle_may_not_unpack_to_any_size(llama, out):
    torch.save({UP: torch.ones(1).expand(10**4, 10**4)}, as_pickle(llama) / "pytorch_model.bin")
    with pytest.raises(InputError, match="400,000,000 bytes"):
        quantize(llama, out)


@pytest.mark.parametrize("scheme", ["w4a16", "fp8"])
def test_a_served_format_passes_through_whatever_scheme_is_asked_for(llama, tmp_path, out, scheme):
    first = quantize(llama, source := tmp_path / "first", scheme)
    stored = config_of(source)["quantization_config"] | {"version": "0.9", "sparsity_config": {}}
    stored["config_groups"]["group_0"]["weights"] |= {"observer": "minmax"}  # as llm-compressor
    config(quantization_config=stored)(source)
    assert served_kl(source, out, reference=llama) < 0.05
    again = quantize(source, tmp_path / "again")
    assert (again.scheme, again.parameters) == (scheme, first.parameters)
    assert again.files["model.safetensors"] == first.files["model.safetensors"]
    with pytest.raises(InputError, match="arrived quantized"):
        measure_damage(read_checkpoint(FolderSource(source)), out, tmp_path)


def asymmetric(folder):
    stored = config_of(folder)["quantization_config"]
    stored["config_groups"]["group_0"]["weights"]["symmetric"] = False
    config(quantization_config=stored)(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (asymmetric, "already quantized"),
        (without(f"{UP}_scale"), f"lacks the tensor {UP}_scale"),
        (tensors(lambda found: found[f"{UP}_scale"].fill_(float("nan"))), "holds NaN"),
        (tensors(lambda found: found[f"{UP}_shape"].sub_(1)), r"says \[63, 31\]"),
    ],
)
def test_what_passes_through_is_checked(quantized, out, change, message):
    change(quantized)
    with pytest.raises(InputError, match=message):
        quantize(quantized, out)


def test_a_stored_mask_of_minus_infinity_is_left_out(tmp_path, out):
    folder, mask = save_chat_model(tmp_path / "old", "gpt2"), "transformer.h.0.attn.masked_bias"
    edit_tensors(folder, lambda found: found.update({mask: torch.tensor(-1e9).half()}))
    quantize(folder, out)
    assert mask not in load_file(out / "model.safetensors")


def test_layer_types_that_a_merge_left_too_short_are_refused(llama, out):
    edit_json(llama / "config.json", layer_types=[])
    with pytest.raises(InputError, match="layer_types"):
        quantize(llama, out)
