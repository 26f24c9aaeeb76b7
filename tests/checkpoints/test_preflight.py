import json

import pytest
from transformers import AutoModelForCausalLM

from audition.checkpoints.hub import Hub
from audition.checkpoints.preflight import preflight
from audition.errors import InputError, PlatformError
from audition.schemas.parsing import parse_spec
from audition.schemas.spec import Spec
from audition.schemas.standing import ineligible_reason
from audition.schemas.status import Status
from audition.settings.arena import Arena
from audition.settings.pipeline import Limits
from tests.support.models import edit_json, edit_tensors, save_chat_model, save_reward_model
from tests.support.servers import Handler, Server

CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"


def check(hub, repo, token=None, **fields):
    return preflight(Spec(model_repo=str(repo), **fields), Hub(hub.url, token))


def test_it_reads_the_facts_without_fetching_weights(hub, zoo):
    found = check(hub, "tiny/llama", reward_repo="tiny/reward")
    parameters = AutoModelForCausalLM.from_pretrained(zoo / "llama").num_parameters()
    assert found.model.model_dump() == {
        "context": 1024,
        "revision": hub.repos["tiny/llama"].main,
        "architecture": "LlamaForCausalLM",
        "parameters": parameters,
        "bytes": parameters * 2,
        "pickled": False,
        "disk": {"quantizing": parameters * 4, "comparing": parameters * 2},
        "served_bits": 8,
        "onnx": True,
        "private": False,
        "suggests_auto": False,
        "base": None,
        "licences": [],
        "base_licences": [],
        "tied_parameters": 0,
        "layout_version": 1,
        "own_head": True,
        "max_gpus": 2,
        "ungrouped_experts": False,
        "own_formatter": None,
    }
    assert found.reward.architecture == "GPT2ForSequenceClassification"
    assert found.prompt.endswith("\nInes:")
    assert found.warnings == hub.downloads == []


@pytest.mark.parametrize(("bad", "why"), [("\0", "cannot be stored"), ("\ud800", "surrogates")])
def test_facts_that_cannot_be_stored_are_refused(hub, tmp_path, llama, bad, why):
    reward = save_reward_model(tmp_path / "reward")
    recorded = {"formatter": {"response_template": bad}, "context_tokens": 9, "reply_tokens": 9}
    edit_json(reward / "config.json", audition_reward_format=recorded)
    with pytest.raises(InputError, match=why):
        check(hub, "tiny/llama", reward_repo=str(reward))
    edit_json(llama / "config.json", architectures=[f"Llama{bad}ForCausalLM"])
    with pytest.raises(InputError, match=why):
        check(hub, llama)


def test_a_folders_revision_is_a_digest_of_its_files(hub, zoo, llama):
    assert check(hub, llama).model.revision == check(hub, zoo / "llama").model.revision
    edit_tensors(llama, lambda tensors: tensors["model.norm.weight"].add_(1))
    assert check(hub, llama).model.revision != check(hub, zoo / "llama").model.revision


@pytest.mark.parametrize(("formatter", "warns"), [("pygmalion", 1), ("llama3", 1), ("chatml", 0)])
def test_it_warns_when_the_formatter_is_not_the_models(hub, llama, formatter, warns):
    (llama / "chat_template.jinja").write_text(CHATML)
    warnings = check(hub, llama, formatter=formatter).warnings
    assert ["The chatml preset matches" in warning for warning in warnings] == [True] * warns


def only_file(folder, name, text=""):
    (folder / "model.safetensors").unlink()
    (folder / name).write_text(text)


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-10])


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda f: edit_json(f / "config.json", architectures=["BertModel"]), "not a chat model"),
        (lambda f: edit_json(f / "config.json", num_hidden_layers=3), "says 3 layers"),
        (lambda f: edit_json(f / "config.json", max_position_embeddings=512), "at most 512"),
        (lambda f: edit_json(f / "config.json", quantization_config={"a": 1}), "already quantized"),
        (lambda f: (f / "config.json").write_text("{"), "config.json .* not valid JSON"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "tokenizer.json").unlink(), "no tokenizer"),
        (lambda f: (f / "tokenizer.json").write_text("{}"), "tokenizer.json .* corrupt"),
        (lambda f: only_file(f, "q4.gguf"), "only GGUF"),
        (
            lambda f: only_file(f, "adapter_config.json", '{"base_model_name_or_path": "a/b"}'),
            "no peft_type",
        ),
        (lambda f: only_file(f, "model.safetensors", "version https://git-lfs"), "git lfs pull"),
        (lambda f: only_file(f, "model.safetensors", "Not found."), "no safetensors header"),
        (lambda f: cut_short(f / "model.safetensors"), "is incomplete"),
        (
            lambda f: edit_tensors(f, lambda t: t.pop("model.layers.1.mlp.up_proj.weight")),
            "lacks the tensor model.layers.1.mlp.up_proj",
        ),
    ],
)
def test_a_broken_repo_is_refused_by_its_cause(hub, llama, corrupt, message):
    corrupt(llama)
    with pytest.raises(InputError, match=message):
        check(hub, hub.publish("tiny/broken", llama))


def test_an_index_that_disagrees_with_its_shards_is_refused(hub, tmp_path):
    source = save_chat_model(tmp_path / "sharded", shard_size="30KB")
    index = source / "model.safetensors.index.json"
    weight_map = json.loads(index.read_text())["weight_map"]
    edit_json(index, weight_map=weight_map | {"ghost": weight_map["lm_head.weight"]})
    with pytest.raises(InputError, match="disagree about the tensor ghost"):
        check(hub, source)
    edit_json(index, weight_map=weight_map | {"ghost": "../elsewhere.safetensors"})
    with pytest.raises(InputError, match="lacks"):
        check(hub, source)


def test_a_chat_model_is_not_a_reward_model(hub):
    with pytest.raises(InputError, match="not a reward model"):
        check(hub, "tiny/llama", reward_repo="tiny/second")


def test_what_the_hub_refuses_is_explained(hub, zoo, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "right")  # the machine's own login must not be used
    hub.publish("tiny/gated", zoo / "llama", token="right", gated=True)
    hub.publish("tiny/private", zoo / "llama", token="right")
    for repo, message in {
        "tiny/lama": "does not exist",
        "tiny/private": "or is private",
        "tiny/gated": "is gated",
        "tiny/llama@nope": "no branch, tag or commit 'nope'",
    }.items():
        with pytest.raises(InputError, match=message):
            check(hub, repo)
    assert check(hub, "tiny/gated", "right").model == check(hub, "tiny/private", "right").model
    assert check(hub, "tiny/private", "right").model.private is True
    assert check(hub, zoo / "llama").model.private is True


@pytest.mark.parametrize("status", [429, 503, None])
def test_an_outage_is_the_platforms_fault(status):
    class Failing(Handler):
        def do_GET(self):
            self.close_connection = True
            if status:
                self.answer(status)

    with Server(Failing) as hub, pytest.raises(PlatformError, match=str(status or "network")):
        check(hub, "tiny/llama")


@pytest.mark.parametrize(("asked", "ranked"), [(64, 64), (80, 64), (32, 64), (80, 80), (64, 80)])
def test_a_submitter_who_gives_up_a_rank_is_told(llama, asked, ranked):
    fields = {"model_repo": str(llama), "max_output_tokens": asked}
    spec, arena = parse_spec(fields, Limits(), folders=True), Arena(eligible_output_tokens=ranked)
    warnings = preflight(spec, Hub(""), arena=arena).warnings
    gives_it_up = bool(ineligible_reason(arena, Status.DEPLOYED, asked, 0, 0))
    assert [f"with {ranked} are ranked" in each for each in warnings] == [True] * gives_it_up


def test_the_longest_reply_must_fit_the_context_beside_the_input(llama):
    spec = parse_spec({"model_repo": str(llama), "max_output_tokens": 1024}, Limits(), folders=True)
    with pytest.raises(InputError, match=r"at most 1024 tokens, .* add up to 1536"):
        preflight(spec, Hub(""))
