"""Tiny random models, saved as people publish them."""

import json
from functools import cache

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

SPECIAL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "[SEP]"]
VOCABULARY = 400
_TEXT = (
    "Ines keeps the lighthouse on a small island, and the ferry leaves when the fog lifts. "
    "User: How long have you lived here? Bot: Tell me about the worst crossing that you made. "
    "The captain waits on the quay with a passenger, who has time and questions for her.\n"
)


@cache
def _trained():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([_TEXT], trainer)
    return tokenizer.to_str()


def save_tokenizer(folder, *, single="<s> $A", pair="<s> $A $B", **settings):
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer.from_str(_trained())
    tokenizer.post_processor = processors.TemplateProcessing(
        single=single, pair=pair, special_tokens=[("<s>", 0), ("[SEP]", 4)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
    } | settings
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def _save(auto_class, family, folder, seed, dtype, options, shard_size="1GB"):
    shape = {
        "vocab_size": VOCABULARY,
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 1024,
        "initializer_range": 0.1,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": None,
    }
    if family != "gpt2":
        shape |= {"intermediate_size": 64, "num_key_value_heads": 1, "head_dim": 16}
    if family == "mixtral" or family.endswith("_moe"):
        shape |= {"num_local_experts" if family == "mixtral" else "num_experts": 3}
        shape |= {"num_experts_per_tok": 2}
    if family.endswith("_moe"):
        shape |= {"moe_intermediate_size": 96, "shared_expert_intermediate_size": 32}
    config = transformers.AutoConfig.for_model(family, **shape | options)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = auto_class.from_config(config)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)


def save_chat_model(
    folder, family="llama", seed=0, dtype=torch.bfloat16, shard_size="1GB", **options
):
    _save(transformers.AutoModelForCausalLM, family, folder, seed, dtype, options, shard_size)
    return save_tokenizer(folder)


def load_chat_model(folder, **options):
    """As its own class, which may also see."""
    sees = hasattr(transformers.AutoConfig.from_pretrained(folder), "vision_config")
    name = "AutoModelForImageTextToText" if sees else "AutoModelForCausalLM"
    return getattr(transformers, name).from_pretrained(folder, **options)


def save_reward_model(folder, family="gpt2", seed=0, shard_size="1GB", **options):
    auto_class = transformers.AutoModelForSequenceClassification
    _save(auto_class, family, folder, seed, torch.float32, options, shard_size)
    if family == "bert":
        return save_tokenizer(folder, single="<s> $A [SEP]", pair="<s> $A [SEP] $B:1 [SEP]:1")
    return save_tokenizer(folder, single="$A", pair="$A $B")


def as_pickle(folder):
    """Leave only pytorch_model.bin, as older repos have."""
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    return folder


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def edit_tensors(folder, change):
    tensors = {name: t.clone() for name, t in load_file(folder / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def mean_kl(source, artifact, ids):
    """From the source in float32 to the artifact, both as transformers loads them."""

    def log_probabilities(folder):
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        with torch.no_grad():
            return model(torch.tensor([ids])).logits[0].log_softmax(-1)

    p, q = log_probabilities(source), log_probabilities(artifact)
    return float((p.exp() * (p - q)).sum(-1).mean())
