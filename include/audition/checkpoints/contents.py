"""Whether a checkpoint's tensors are the model that its config describes, and which are kept.

vLLM skips its own check for quantized models, and would serve noise.
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from audition.checkpoints.checkpoint import Checkpoint, count_parameters, without_masks
from audition.checkpoints.families import HEAD, QUANTIZED_FAMILIES, TABLE, Sizes, is_linear, is_tied
from audition.checkpoints.language_model import is_text, text_name
from audition.checkpoints.schemes import Layout, layout_of
from audition.checkpoints.tensors import FLOATS, Tensor
from audition.errors import InputError, list_problems

Tensors = dict[str, Tensor]

_LAYER = re.compile(r"(?:^|\.)(?:layers|h)\.(\d+)\.")
TABLES = ("embed_tokens.weight", "wte.weight", "word_embeddings.weight", "embed_in.weight")
_QUANTIZED = (".qweight", ".weight_packed", ".weight_scale", ".weight_scale_inv", ".scales", ".SCB")
_ONE_MODEL = "Upload the config and the weights of one model."


def sign_of_quantizing(checkpoint: Checkpoint, tensors: Tensors) -> str | None:
    if checkpoint.config.get("quantization_config"):
        return "see quantization_config in config.json"
    name = next((name for name in tensors if name.endswith(_QUANTIZED)), None)
    return name and f"it has the tensor {name:.100}"


def require_unquantized(checkpoint: Checkpoint, tensors: Tensors) -> None:
    if sign := sign_of_quantizing(checkpoint, tensors):
        raise InputError(
            f"{checkpoint.source.name} is already quantized ({sign}), in a format that is not "
            "served, and doing it twice would damage it. Submit the 16- or 32-bit model that it "
            "was made from."
        )


def fitted_config(config: dict[str, Any], tensors: Tensors) -> dict[str, Any]:
    """The source's own JSON, patched to agree with its table and its head.

    Saving it through transformers would rename keys.
    """
    config = dict(config)
    tables = [t for name, t in tensors.items() if name.endswith(TABLES) and len(t.shape) == 2]
    if len(tables) == 1 and "text_config" not in config:
        rows = config["vocab_size"] = tables[0].shape[0]
        if type(pad := config.get("pad_token_id")) is int and pad >= rows:
            config["pad_token_id"] = None
    if tables and HEAD in tensors:
        # transformers keeps a head that differs. Older vLLM goes by the flag, and would drop it.
        config["tie_word_embeddings"] = False
    return config


@dataclass(frozen=True)
class Contents:
    """Of a chat model."""

    checkpoint: Checkpoint

    @cached_property
    def known(self) -> bool:
        """Whether every tensor's purpose is, without which nothing can be quantized."""
        fused = any(name.endswith(".experts.gate_up_proj") for name in self.checkpoint.tensors)
        return self.checkpoint.model_type in QUANTIZED_FAMILIES and not fused

    @cached_property
    def arrived_as(self) -> Layout | None:
        """The layout of a model that is already quantized, if it is one that is served."""
        readable = self.known and not self.checkpoint.pickled
        return layout_of(self.checkpoint.config) if readable else None

    @cached_property
    def _head_is_tied(self) -> bool:
        """Of two tied tensors only one is saved, and some tools keep the head."""
        names = set(map(text_name, self.checkpoint.tensors))
        return is_tied(self.checkpoint.config) and HEAD in names and TABLE not in names

    @cached_property
    def drops_head(self) -> bool:
        """vLLM's Gemma 2 has no place for a head, so a stored copy of the table is left out.

        The quantizer, which sees every byte, checks that it is one.
        """
        checkpoint = self.checkpoint
        if checkpoint.model_type != "gemma2":
            return False
        if checkpoint.pickled:
            return is_tied(checkpoint.config)
        return checkpoint.look_alike(TABLE, HEAD)

    @property
    def config(self) -> dict[str, Any]:
        return self.checkpoint.config | ({"tie_word_embeddings": True} if self.drops_head else {})

    def keep(self, tensors: Tensors) -> Tensors:
        """Those that are served, by the names that they are served under.

        vLLM refuses what transformers passes over, such as a value head or RoPE's frequencies.
        """
        if not self.known:
            if self.checkpoint.text_only:
                tensors = {text_name(name): t for name, t in tensors.items() if is_text(name)}
            return without_masks(tensors)
        outer = ("model.embed_tokens.", "model.norm.", "model.final_layernorm.", "lm_head.")
        kept = {
            name: tensor
            for name, tensor in zip(map(text_name, tensors), tensors.values(), strict=True)
            if name.startswith((*outer, "model.layers.")) and ".rotary_emb." not in name
        }
        if self._head_is_tied and HEAD in kept:
            kept[TABLE] = kept.pop(HEAD)
        if self.drops_head:
            kept.pop(HEAD, None)
        return kept

    def packed_shapes(self) -> dict[str, tuple[int, ...]]:
        """What each quantized weight unpacks to, in a model that arrived so and is checked."""
        if not self.arrived_as:
            return {}
        shapes = Sizes.model_validate(self.checkpoint.config).shapes(vocabulary=1)
        return {name: shape for name, shape in shapes if is_linear(name)}

    def check(self, kept: Tensors) -> int:
        """Returns the number of parameters."""
        checkpoint = self.checkpoint
        if not self.arrived_as:
            require_unquantized(checkpoint, kept)
        if self.known or checkpoint.model_type == "gpt2":
            self._check_outline(kept)
        return self._check_shapes(kept) if self.known else count_parameters(kept)

    def _check_outline(self, kept: Tensors) -> None:
        checkpoint, name = self.checkpoint, self.checkpoint.source.name
        layers = {match[1] for match in map(_LAYER.search, kept) if match}
        expected = checkpoint.number("num_hidden_layers", "n_layer")
        if expected is not None and len(layers) != expected:
            raise InputError(
                f"config.json in {name} says {expected} layers, but the weights hold "
                f"{len(layers)}. {_ONE_MODEL}"
            )
        kinds = checkpoint.config.get("layer_types")
        if isinstance(kinds, list) and len(kinds) != len(layers):
            raise InputError(
                f"layer_types in {name}'s config.json lists {len(kinds)} layers, but the weights "
                f"hold {len(layers)}. Give it one entry for each."
            )
        if HEAD not in kept and not is_tied(self.config):
            raise InputError(
                f"{name} has no {HEAD}, and its config.json does not set tie_word_embeddings. "
                "Save the model with its head."
            )

    def _check_shapes(self, kept: Tensors) -> int:
        name, left, parameters = self.checkpoint.source.name, dict(kept), 0
        try:
            sizes = Sizes.model_validate(self.checkpoint.config)
        except ValidationError as error:
            problems = list_problems(error)
            raise InputError(f"config.json in {name} needs mending:\n{problems}") from None
        # The table's rows are the vocabulary, whatever the config says.
        vocabulary = max((*kept[TABLE].shape[:1], 1)) if TABLE in kept else 1
        for weight, shape in sizes.shapes(vocabulary):
            if weight == HEAD and HEAD not in kept:
                continue
            stored = {weight: Tensor(FLOATS[0], shape)}
            if self.arrived_as and is_linear(weight):
                stored = self.arrived_as.tensors(weight, stored[weight])
            for part, expected in stored.items():
                self._compare(part, left.pop(part, None), expected)
            parameters += math.prod(shape)
        if left:
            raise InputError(
                f"{name} has the tensor {min(left):.100}, for which its config.json has no place. "
                f"{_ONE_MODEL} Merge any adapter first."
            )
        return parameters

    def _compare(self, part: str, found: Tensor | None, expected: Tensor) -> None:
        name = self.checkpoint.source.name
        if found is None:
            raise InputError(f"{name} lacks the tensor {part}. Save and upload the model again.")
        if found.dtype not in (FLOATS if expected.dtype in FLOATS else (expected.dtype,)):
            raise InputError(
                f"The tensor {part} in {name} is {found.dtype}. Submit 16- or 32-bit float weights."
            )
        if found.shape != expected.shape or not found.elements:
            raise InputError(
                f"The tensor {part} in {name} has the shape {list(found.shape)}, but config.json "
                f"calls for {list(expected.shape)}. {_ONE_MODEL}"
            )
