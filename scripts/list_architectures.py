"""List what the installed transformers can load, for preflight, which does not import it.

python scripts/list_architectures.py > include/audition/checkpoints/architectures.json
"""

import json

from transformers.models.auto import modeling_auto as auto


def architectures() -> dict[str, dict[str, str]]:
    """For each role, the class of each `model_type`."""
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
    return {"chat": chat, "reward": dict(auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES)}


if __name__ == "__main__":
    print(json.dumps(architectures(), indent=1, sort_keys=True))
