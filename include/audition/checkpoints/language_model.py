"""The language model inside one that also sees, whose config has it under `text_config`."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from audition.checkpoints.families import HEAD, TABLE

# Each release of transformers, and each lab, nests it a little differently.
_PREFIX = re.compile(r"(?:model\.)?(?:language_model|text_model|llm)\.(?:model\.)*")
_UNPREFIXED = ("lm_head.", "model.embed_tokens.", "model.layers.", "model.norm.")
_SHARED_KEYS = ("dtype", "torch_dtype", "eos_token_id", "quantization_config")
NEUTRAL_LOGITS = {"logit_scale": 1.0, "logits_scaling": 1.0, "final_logit_softcapping": None}
"""The keys by which a language model changes its logits, with the values that change nothing."""


class Wrapper(BaseModel):
    """What transformers does with the language model in one family of models that see."""

    architecture: str = ""
    text_type: str = ""  # its usual `model_type`
    any_text_type: bool = True  # whether text_config may name another
    defaults: dict[str, Any] = {}  # for what text_config leaves out
    tied: bool = False  # unless its config says
    inseparable: bool = False  # only the wrapper can read the language model as it is stored
    ignored: list[str] = []  # of NEUTRAL_LOGITS: the wrapper has a head of its own, without these

    def type_in(self, config: dict[str, Any]) -> str:
        named = text_config(config).get("model_type") if self.any_text_type else None
        return str(named or self.text_type)

    def config_alone(self, config: dict[str, Any], sizes: dict[str, int]) -> dict[str, Any]:
        """That of a causal language model with the same logits. `sizes` are its type's defaults."""
        text_type = self.type_in(config)
        text = sizes | (self.defaults if text_type == self.text_type else {}) | text_config(config)
        text |= {key: config[key] for key in _SHARED_KEYS if config.get(key) is not None}
        text |= {key: NEUTRAL_LOGITS[key] for key in self.ignored if key in text}
        text.pop("auto_map", None)
        # Older configs have the flag inside, and newer ones outside. A stored head overrides both.
        tied = config.get("tie_word_embeddings", self.tied) or text.get("tie_word_embeddings")
        return text | {"model_type": text_type, "tie_word_embeddings": bool(tied)}


def text_config(config: dict[str, Any]) -> dict[str, Any]:
    text = config.get("text_config")
    return text if isinstance(text, dict) else {}


def text_name(name: str) -> str:
    """A tensor's or a module's name in the language model alone, where that is part of another."""
    if not (prefix := _PREFIX.match(name)):
        return name
    rest = name[prefix.end() :]
    return rest if rest.startswith("lm_head") else f"model.{rest}"


def is_text(name: str) -> bool:
    """Whether it is the language model's, and not that of a part which sees or hears."""
    return bool(_PREFIX.match(name)) or name.startswith(_UNPREFIXED)


def can_be_taken_out(names: Collection[str]) -> bool:
    """Whether these tensors hold a language model under its own names."""
    found = set(map(text_name, names))
    return bool(found & {TABLE, HEAD}) and any(n.startswith("model.layers.") for n in found)
