"""What the ONNX Runtime engine needs from config.json, and whether it can run the model."""

from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from audition.checkpoints.schemes import Layout
from audition.checkpoints.tensors import Floats

FAMILIES = ("llama", "mistral", "qwen2", "qwen3")
_MISTRAL_WINDOW = 4096  # where its config is silent


class Unsupported(Exception):
    """Says what about a model the graph cannot express."""


class Rope(BaseModel):
    rope_type: str = "default"
    rope_theta: PositiveFloat = 10000
    partial_rotary_factor: float = 1
    # Of the type llama3.
    factor: PositiveFloat = 1
    low_freq_factor: float = 1
    high_freq_factor: float = 4
    original_max_position_embeddings: PositiveInt = 8192


class DecoderConfig(BaseModel):
    layout: Layout
    hidden_size: PositiveInt
    layers: PositiveInt = Field(alias="num_hidden_layers")
    heads: PositiveInt = Field(alias="num_attention_heads")
    kv_heads: PositiveInt
    head_size: PositiveInt
    epsilon: PositiveFloat = Field(1e-6, alias="rms_norm_eps")
    window: PositiveInt | None  # how far back attention reaches
    normed_heads: bool  # queries and keys are normalized, head by head
    rope: Rope

    @classmethod
    def read(cls, config: dict[str, Any], layout: Layout | None) -> Self:
        family = config.get("model_type")
        if family not in FAMILIES:
            raise Unsupported(f"the architecture {family!s:.40}")
        if layout is None or layout.floating:
            raise Unsupported("the scheme fp8" if layout else "weights in this format")
        try:
            found = cls.model_validate(config | _derived(config) | {"layout": layout})
        except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
            raise Unsupported("a config.json that leaves its sizes unclear") from None
        lacking = {
            f"the activation {config.get('hidden_act')!s:.40}": (
                config.get("hidden_act", "silu") != "silu"
            ),
            f"RoPE of the type {found.rope.rope_type:.40}": (
                found.rope.rope_type not in ("default", "llama3")
            ),
            "partial RoPE": found.rope.partial_rotary_factor != 1,
            "a sliding window in only some layers": config.get("use_sliding_window"),
            f"attention heads {found.head_size} wide": found.head_size % 16,
        }
        if what := next((what for what, applies in lacking.items() if applies), None):
            raise Unsupported(what)
        return found

    @property
    def kv_bytes(self) -> int:
        """Of one token's keys and values, in float32."""
        return 2 * self.layers * self.kv_heads * self.head_size * 4

    def rotations(self, positions: int) -> tuple[Floats, Floats]:
        """The cosines and sines of RoPE, a row for each position."""
        rope = self.rope
        frequencies = rope.rope_theta ** -(np.arange(0, self.head_size, 2) / self.head_size)
        if rope.rope_type == "llama3":  # slows the low frequencies, and blends those between
            turns = rope.original_max_position_embeddings * frequencies / (2 * np.pi)
            kept = np.interp(turns, (rope.low_freq_factor, rope.high_freq_factor), (0, 1))
            frequencies *= kept + (1 - kept) / rope.factor
        angles = np.outer(np.arange(positions), frequencies)
        return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def runs_in_onnx(config: dict[str, Any], layout: Layout | None) -> bool:
    try:
        DecoderConfig.read(config, layout)
    except Unsupported:
        return False
    return True


def _derived(config: dict[str, Any]) -> dict[str, Any]:
    """What transformers works out where a key is missing, or has an older name."""
    family, heads = config["model_type"], config["num_attention_heads"]
    rope = {key: config[key] for key in config.keys() & {"rope_theta", "partial_rotary_factor"}}
    rope |= config.get("rope_scaling") or config.get("rope_parameters") or {}
    rope.setdefault("rope_type", rope.get("type", "default"))
    usual_head_size = 128 if family == "qwen3" else config["hidden_size"] // heads
    return {
        "kv_heads": config.get("num_key_value_heads") or heads,
        "head_size": config.get("head_dim") or usual_head_size,
        "window": config.get("sliding_window", _MISTRAL_WINDOW) if family == "mistral" else None,
        "normed_heads": family == "qwen3",
        "rope": rope,
    }
