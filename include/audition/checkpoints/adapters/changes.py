"""What an adapter does to each of a model's tensors, from the names and shapes of its own."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace

from audition.checkpoints.adapters.config import CONFIG, MERGE_IT
from audition.checkpoints.adapters.patterns import ranks_and_alphas
from audition.checkpoints.adapters.source import AdapterSource
from audition.checkpoints.architectures import is_served_whole
from audition.checkpoints.checkpoint import Checkpoint
from audition.checkpoints.language_model import is_text, text_name
from audition.checkpoints.tensors import FLOATS, Tensor
from audition.errors import InputError

MAX_RANK = 1024
MAX_FACTOR_ELEMENTS = 1 << 25  # of the factor that each of the quantizer's threads holds whole

_PREFIX = "base_model.model."
_LORA_PART = re.compile(
    r"(.+)\.lora_(A\.weight|B\.weight|B\.bias|embedding_A|embedding_B|magnitude_vector)(\.weight)?"
)
_WRAPPER = re.compile(r"\.(?:base_layer|modules_to_save(?:\.default)?)(?=\.)")
# GPT-2's Conv1D. PEFT too goes by the layer, whatever `fan_in_fan_out` says.
_TRANSPOSED_FAMILIES = ("gpt2", "gpt-sw3")
_TRANSPOSED = (".c_attn", ".c_proj", ".c_fc")


@dataclass(frozen=True)
class Lora:
    """It adds `scale * b @ a` to a weight, or that product's transpose."""

    a: Tensor
    b: Tensor
    scale: float
    embedding: bool
    transposed: bool
    magnitude: Tensor | None  # DoRA's: the length to which each output's weights are then scaled

    @property
    def shape(self) -> tuple[int, int]:
        outputs, inputs = self.b.shape[0], self.a.shape[1]
        return (inputs, outputs) if self.transposed else (outputs, inputs)


@dataclass(frozen=True)
class Change:
    saved: Tensor | None = None  # takes the place of the base's tensor
    detached: bool = False  # it is of `modules_to_save`: a copy, which is tied to nothing
    loras: tuple[Lora, ...] = ()  # two where the head and the table are one tensor
    shift: tuple[Tensor, float] | None = None  # what `lora_bias` adds to a bias, and its scale


def read_changes(
    source: AdapterSource, tensors: dict[str, Tensor], base: Checkpoint
) -> dict[str, Change]:
    """By the name of the tensor in the language model."""
    changes: dict[str, Change] = defaultdict(Change)
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    endings = tuple(f".{module}" for module in source.config.modules_to_save)
    # The parts that see are never run. One that was trained without them has other names.
    sees = base.text_only or is_served_whole(base.config)
    sees &= not any(name.startswith(f"{_PREFIX}model.layers.") for name in tensors)
    for stored, tensor in tensors.items():
        name = stored.removeprefix(_PREFIX)
        if ".original_module." in name or (sees and not is_text(name)):
            continue
        if tensor.dtype not in FLOATS or not (tensor.shape and tensor.elements):
            raise InputError(
                f"The tensor {stored:.150} in {source.name} is {tensor.dtype}, with the shape "
                f"{list(tensor.shape)}. Save the adapter whole, in 16- or 32-bit floats."
            )
        if part := _LORA_PART.fullmatch(name):
            parts[part[1]][part[2]] = tensor
        elif ".lora_" in name:
            raise InputError(f"{source.name} has the unknown tensor {stored:.150}. {MERGE_IT}")
        else:
            name = _WRAPPER.sub("", name)
            detached = f".{name.rpartition('.')[0]}".endswith(endings)
            changes[text_name(name)] = Change(tensor, detached)
    for module, (rank, alpha) in ranks_and_alphas(source.name, source.config, list(parts)).items():
        scale = alpha / (math.sqrt(rank) if source.config.use_rslora else rank)
        lora = _lora(source, module, parts[module], rank, scale, base.model_type)
        weight, bias = (text_name(f"{module}.{each}") for each in ("weight", "bias"))
        changes[weight] = replace(changes[weight], loras=(lora,))
        if shift := parts[module].get("B.bias"):
            changes[bias] = replace(changes[bias], shift=(shift, scale))
    if not changes:
        raise InputError(f"{source.name} changes no weight of the language model. Save it again.")
    return dict(changes)


def _lora(
    source: AdapterSource,
    module: str,
    parts: dict[str, Tensor],
    rank: int,
    scale: float,
    family: str,
) -> Lora:
    embedding = "embedding_A" in parts
    needed = ["embedding_A", "embedding_B"] if embedding else ["A.weight", "B.weight"]
    if source.config.use_dora:
        needed.append("magnitude_vector")
    if odd := (parts.keys() - {"B.bias"}) ^ set(needed):
        raise InputError(
            f"The tensors of {source.name} and its {CONFIG} disagree about "
            f"{module:.100}.lora_{min(odd)}. Save and upload the adapter again."
        )
    a, b, magnitude = parts[needed[0]], parts[needed[1]], parts.get("magnitude_vector")
    fits = len(a.shape) == len(b.shape) == 2 and a.shape[0] == b.shape[1] == rank
    if not fits or (magnitude and magnitude.elements != b.shape[0]):
        raise InputError(
            f"{CONFIG} in {source.name} gives {module:.100} the rank {rank}, but its tensors have "
            f"the shapes {[list(parts[part].shape) for part in needed]}. Upload the config and "
            "the weights of one adapter."
        )
    transposed = embedding or (family in _TRANSPOSED_FAMILIES and module.endswith(_TRANSPOSED))
    lora = Lora(a, b, scale, embedding, transposed, magnitude)
    most = min(MAX_RANK, MAX_FACTOR_ELEMENTS // lora.shape[1])
    if rank > most:
        raise InputError(
            f"{source.name} gives {module:.100} the rank {rank}, over the limit of {most}. "
            + MERGE_IT
        )
    return lora
