"""List what the installed transformers can load, for preflight, which does not import it.

python scripts/list_architectures.py > include/audition/checkpoints/architectures.json
"""

import inspect
import json
from typing import Any

import transformers
from transformers.conversion_mapping import get_checkpoint_conversion_mapping as conversions
from transformers.models.auto import modeling_auto as auto

from audition.checkpoints.families import QUANTIZED_FAMILIES, Sizes
from audition.checkpoints.language_model import NEUTRAL_LOGITS, Wrapper

# A wrapper passes these on from its own config.
_NOT_DEFAULTS = {"dtype", "tie_word_embeddings", "transformers_version"}


def architectures() -> dict[str, dict[str, Any]]:
    """For each role, the class of each `model_type`. Then what models that also see need."""
    # These have a causal class too, but only to be the decoder of another model.
    unservable = {
        *auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
        *auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
        *auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES,
    }
    # These keep no cache of the kind that the engine decodes with.
    unservable |= {"openai-gpt", "recurrent_gemma", "rwkv", "xlnet"}
    chat = {
        kind: name
        for kind, name in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.items()
        if kind not in unservable and name.endswith(("ForCausalLM", "LMHeadModel"))
    }
    seeing = auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    return {
        "chat": chat,
        "reward": dict(auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES),
        "wrappers": {
            kind: _wrapper(kind, name).model_dump(mode="json", exclude_defaults=True)
            for kind, name in seeing.items()
            if _continues_text(kind, name)
        },
        "sizes": {kind: _default_sizes(kind) for kind in QUANTIZED_FAMILIES},
    }


def _continues_text(kind: str, name: str) -> bool:
    """Whether it has a language model that needs no picture and is no encoder-decoder's."""
    if "text_config" not in transformers.CONFIG_MAPPING[kind].sub_configs:
        return False
    model_class = getattr(transformers, name)
    inputs = inspect.signature(model_class.forward).parameters
    picture = inputs.get("pixel_values")
    needs_picture = model_class.main_input_name == "pixel_values" or (
        picture is not None and picture.default is picture.empty
    )
    return "input_ids" in inputs and "decoder_input_ids" not in inputs and not needs_picture


def _wrapper(kind: str, name: str) -> Wrapper:
    config_class: Any = transformers.CONFIG_MAPPING[kind]
    text_class = config_class.sub_configs["text_config"]
    usual = config_class()
    text_type = usual.text_config.model_type
    # What it fills in itself, where text_config names the type alone.
    filled = config_class(text_config={"model_type": text_type}).text_config
    plain = type(filled)().to_dict()
    forward = inspect.getsource(getattr(transformers, name).forward)
    has_own_head = "self.lm_head(" in forward
    stored = conversions(name) or conversions(kind) or ()
    converts_experts = any("experts" in str(each.source_patterns) for each in stored)
    return Wrapper(
        architecture=name,
        text_type=text_type,
        any_text_type=text_class is not type(filled),
        defaults={
            key: value
            for key, value in filled.to_dict().items()
            if value != plain.get(key) and key not in _NOT_DEFAULTS
        },
        tied=bool(getattr(usual, "tie_word_embeddings", False)),
        inseparable=converts_experts and not conversions(text_type),
        ignored=[key for key in NEUTRAL_LOGITS if has_own_head and key not in forward],
    )


def _default_sizes(kind: str) -> dict[str, int]:
    """A published text_config may leave out whatever equals these."""
    config_class = transformers.CONFIG_MAPPING[kind]
    keys = (*Sizes.model_fields, "vocab_size", "max_position_embeddings")
    values = {key: getattr(config_class, key, None) for key in keys}
    return {key: value for key, value in values.items() if type(value) is int}


if __name__ == "__main__":
    print(json.dumps(architectures(), indent=1, sort_keys=True))
