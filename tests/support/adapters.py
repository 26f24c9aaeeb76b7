"""Adapters of tiny models, written and merged by PEFT itself."""

import warnings

import peft
import torch

from tests.support.models import edit_json, load_chat_model


def _load(base, vocabulary):
    model = load_chat_model(base)
    if vocabulary:
        model.resize_token_embeddings(vocabulary, mean_resizing=False)
    return model


def save_adapter(folder, base, named=None, vocabulary=None, config=None, seed=0, **options):
    """Of the folder `base`, with noise for training. Its config names that, or else `named`."""
    lora = {"r": 4, "lora_alpha": 6, "target_modules": "all-linear", "task_type": "CAUSAL_LM"}
    with torch.random.fork_rng(), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(seed)
        config = config or peft.LoraConfig(**lora | options)
        model = peft.get_peft_model(_load(base, vocabulary), config)
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.data += 0.05 * torch.randn_like(parameter)
        model.save_pretrained(folder)
    if named is not None:
        edit_json(folder / "adapter_config.json", base_model_name_or_path=named)
    return folder


def merged_by_peft(adapter, base, vocabulary=None):
    with warnings.catch_warnings(action="ignore"):
        return peft.PeftModel.from_pretrained(_load(base, vocabulary), adapter).merge_and_unload()


def edit_adapter(folder, **changes):
    edit_json(folder / "adapter_config.json", **changes)
