"""Which models can be served without the repo's own code."""

import json
from dataclasses import replace
from functools import cache
from importlib import resources
from typing import Any, Literal

from audition.checkpoints.checkpoint import Checkpoint
from audition.checkpoints.language_model import Wrapper, can_be_taken_out, text_config
from audition.errors import UNSTORABLE, InputError

Role = Literal["chat", "reward"]

_ENDINGS = {"chat": ("ForCausalLM", "LMHeadModel"), "reward": ("ForSequenceClassification",)}
_ADVICE = {
    "chat": "Submit a causal language model, such as a LlamaForCausalLM.",
    "reward": "Choose a sequence classifier.",
}


@cache
def known_architectures() -> dict[str, dict[str, Any]]:
    """As scripts/list_architectures.py wrote them."""
    listing = resources.files(__package__).joinpath("architectures.json")
    return dict(json.loads(listing.read_bytes()))


def in_role(checkpoint: Checkpoint, role: Role) -> Checkpoint:
    """The checkpoint, with a config that transformers and vLLM take for the same model."""
    name = checkpoint.source.name
    if UNSTORABLE.search(checkpoint.architecture):
        raise InputError(
            f"The architecture in the config.json of {name}, {checkpoint.architecture!a:.80}, "
            "holds a character that cannot be stored. Remove it."
        )
    if role == "chat" and (wrapper := _wrapper_of(checkpoint)):
        return _as_text(checkpoint, wrapper)
    if not checkpoint.architecture.endswith(_ENDINGS[role]):
        raise InputError(
            f"{name} is not a {role} model: its config.json names "
            f"{checkpoint.architecture or 'no architecture'}. {_ADVICE[role]}"
        )
    known = known_architectures()[role].get(checkpoint.model_type)
    if checkpoint.has_own_code and checkpoint.architecture != known:
        raise _needs_own_code(checkpoint)
    if known is None:
        raise InputError(
            f"config.json in {name} has the model_type {checkpoint.model_type!r}, which "
            f"transformers cannot run as a {role} model. {_ADVICE[role]}"
        )
    # transformers goes by the model_type, and vLLM by this.
    return replace(checkpoint, config=checkpoint.config | {"architectures": [known]})


def is_served_whole(config: dict[str, Any]) -> bool:
    """Whether an artifact is of a model that sees, whose language model could not be taken out."""
    kind = str(config.get("model_type"))
    wrapper = known_architectures()["wrappers"].get(kind, {})
    causal = known_architectures()["chat"].get(kind)
    return config.get("architectures") == [wrapper.get("architecture")] != [causal]


def _wrapper_of(checkpoint: Checkpoint) -> Wrapper | None:
    """Where it is a language model with parts that see."""
    config, architecture = checkpoint.config, checkpoint.architecture
    causal = architecture.endswith(_ENDINGS["chat"])
    loads_as_it_is = causal and checkpoint.model_type in known_architectures()["chat"]
    if loads_as_it_is or config.get("is_encoder_decoder"):
        return None
    generates = causal or architecture.endswith("ForConditionalGeneration")
    if listed := known_architectures()["wrappers"].get(checkpoint.model_type):
        wrapper = Wrapper.model_validate(listed)
        return wrapper if generates or architecture == wrapper.architecture else None
    # A family that is newer than the list.
    return Wrapper() if generates and text_config(config) and "vision_config" in config else None


def _as_text(checkpoint: Checkpoint, wrapper: Wrapper) -> Checkpoint:
    """Its language model alone. If transformers has no class for that, the whole model."""
    config, listing = checkpoint.config, known_architectures()
    text_type = wrapper.type_in(config)
    causal = listing["chat"].get(text_type)
    if (checkpoint.has_own_code and checkpoint.architecture != wrapper.architecture) or (
        text_config(config).get("auto_map") and not causal
    ):
        raise _needs_own_code(checkpoint)
    names = checkpoint.names
    if causal and not wrapper.inseparable and (not names or can_be_taken_out(names)):
        alone = wrapper.config_alone(config, listing["sizes"].get(text_type, {}))
        unknown = (
            f"{checkpoint.architecture} is not a known family, so its language model is served "
            f"as a plain {text_type}. Check that it replies as it should."
        )
        return replace(
            checkpoint,
            config=alone | {"architectures": [causal]},
            text_only=True,
            warnings=() if wrapper.architecture else (unknown,),
        )
    if not wrapper.architecture:
        raise InputError(
            f"{checkpoint.source.name} is a {checkpoint.architecture}, and transformers can run "
            f"neither that nor its language model on text alone. {_ADVICE['chat']}"
        )
    return replace(checkpoint, config=config | {"architectures": [wrapper.architecture]})


def _needs_own_code(checkpoint: Checkpoint) -> InputError:
    return InputError(
        f"{checkpoint.source.name} is a {checkpoint.architecture}, which needs the code in its "
        "repo, and that is never run. Convert it to an architecture that transformers has built in."
    )
