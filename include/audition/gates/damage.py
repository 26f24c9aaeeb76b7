"""What quantizing did to a model: its next-token odds on a fixed chat, before and after."""

import json
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from audition.checkpoints.checkpoint import Checkpoint
from audition.checkpoints.contents import fitted_config, text_name
from audition.checkpoints.families import expert_names
from audition.checkpoints.kernel import dequantize
from audition.checkpoints.schemes import layout_of
from audition.checkpoints.source import FolderSource, read_json
from audition.checkpoints.tensors import MappedTensors, Tensor, decode
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import InputError, PlatformError
from audition.gates.packaged import read_data
from audition.serving.linear import product
from audition.serving.loading import load_strictly
from audition.submission.record import Damage

TOKENS = 192
_ROWS = 32  # of logits that are compared at a time: a vocabulary may have 260,000 words
_HEAD_ROWS = 8192  # of a weight that are widened to float32 at a time
_TORCH_DTYPES = {"BF16": "bfloat16", "F16": "float16"}


def chat_text() -> str:
    """Model-written. Changing it changes every figure that is measured on it."""
    return read_data("damage_chat.txt")


def compare(expected: Any, found: Any) -> Damage:
    """From two tensors of logits, with a row for each token."""
    import torch

    expected, found = expected.flatten(0, -2), found.flatten(0, -2)
    divergence = torch.zeros(())
    for before, after in zip(expected.split(_ROWS), found.split(_ROWS), strict=True):
        # An artifact that gives no numbers is no better than a guess, and must not be excused.
        p, q = before.log_softmax(-1), after.nan_to_num(0, 0, 0).log_softmax(-1)
        divergence += (p.exp() * (p - q)).sum()
    if not divergence.isfinite():
        raise InputError("The source model's logits are not finite.")
    return Damage(
        mean_kl=max(0, float(divergence) / len(expected)),
        top1_agreement=float((expected.argmax(-1) == found.argmax(-1)).float().mean()),
        tokens=len(expected),
    )


def measure_damage(checkpoint: Checkpoint, artifact: Path, scratch: Path) -> Damage:
    """One model is loaded, in its own type. Each weight is float32 only while it is used."""
    if checkpoint.config.get("quantization_config"):
        raise InputError("The model arrived quantized, so there is no source to compare it with.")
    import torch

    built = FolderSource(artifact)
    weights = _Artifact(artifact, read_json(built, "config.json"))
    context = checkpoint.number("max_position_embeddings") or TOKENS
    ids = torch.tensor([ChatTokenizer(built).encode(chat_text())[: min(TOKENS, context)]])
    with ExitStack() as opened, torch.no_grad():
        model = _load_source(checkpoint, scratch, opened)
        modules = {text_name(name): module for name, module in model.named_modules()}
        _compute_in_float32(modules, None)
        expected = model(ids, use_cache=False).logits
        _compute_in_float32(modules, weights)
        found = model(ids, use_cache=False).logits
    if weights.unused:  # then the figure would be too kind
        raise InputError(f"transformers does not use the tensor {min(weights.unused)}.weight.")
    return compare(expected, found)


class _Artifact:
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        layout = layout_of(config)
        if layout is None:
            raise PlatformError(f"The artifact in {folder} is not quantized.")
        self._layout, self._family = layout, config["model_type"]
        self._stored = MappedTensors(folder)
        scales = (name for name in self._stored if name.endswith(".weight_scale"))
        self.quantized = {name.removesuffix(".weight_scale") for name in scales}
        self.unused = set(self.quantized)

    def weight(self, module: str, width: int) -> Any:
        import torch

        self.unused.discard(module)
        _, rows = self._stored[f"{module}.weight{self._layout.suffix}"]
        scale, data = self._stored[f"{module}.weight_scale"]
        scales = decode(data.tobytes(), scale.dtype)
        return torch.from_numpy(dequantize(rows, scales, width, self._layout))

    def fill_experts(self, module: str, gate_up: Any, down: Any) -> None:
        """They are stored one by one, and transformers stacks them."""
        block, parts = expert_names(self._family)
        module = module.replace(".mlp.", f".{block}.")
        for number in range(len(down)):
            for part, place in zip(parts, (*gate_up[number].chunk(2), down[number]), strict=True):
                place.copy_(self.weight(f"{module}.{number}.{part}", place.shape[1]))


def _load_source(checkpoint: Checkpoint, scratch: Path, opened: ExitStack) -> Any:
    """From a folder of only what the quantizer read, so no other file of the repo is opened."""
    folder = Path(opened.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
    places: dict[str, str] = {}
    everything: dict[str, Tensor] = {}
    for number, shard in enumerate(checkpoint.shards):
        path, tensors = opened.enter_context(checkpoint.open_shard(shard, scratch))
        link = folder / f"{number}.safetensors"
        link.symlink_to(path.resolve())
        places |= dict.fromkeys(tensors, link.name)
        everything |= tensors
    index = {"metadata": {}, "weight_map": places}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "config.json").write_text(json.dumps(fitted_config(checkpoint.config, everything)))
    # Where types are mixed, loading in the narrower would round the source.
    kinds = {tensor.dtype for tensor in everything.values() if len(tensor.shape) == 2}
    dtype = _TORCH_DTYPES.get(kinds.pop() if len(kinds) == 1 else "", "float32")
    return load_strictly("AutoModelForCausalLM", folder, "source model", dtype)


def _compute_in_float32(modules: dict[str, Any], artifact: _Artifact | None) -> None:
    """With the artifact's weights in place of the source's, if one is given."""
    import torch

    for name, module in modules.items():
        if isinstance(module, torch.nn.Embedding):
            module.register_forward_hook(lambda _module, _ids, rows: rows.float())
        elif isinstance(module, torch.nn.Linear):
            modules[name].forward = partial(_linear, artifact, name, module)
        elif name.endswith(".experts"):
            module.forward = partial(_experts, artifact, name, module)
        else:
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.float()


def _linear(artifact: _Artifact | None, name: str, linear: Any, inputs: Any) -> Any:
    import torch

    if artifact and name in artifact.quantized:
        outputs = product(inputs, artifact.weight(name, linear.in_features))
    else:
        parts = [product(inputs, rows.float()) for rows in linear.weight.split(_HEAD_ROWS)]
        outputs = torch.cat(parts, -1)
    return outputs if linear.bias is None else outputs + linear.bias


def _experts(artifact: _Artifact | None, name: str, experts: Any, *inputs: Any) -> Any:
    import torch

    stacks = (experts.gate_up_proj, experts.down_proj)
    stored = [stack.data for stack in stacks]
    for stack in stacks:
        stack.data = stack.data.to(torch.float32, copy=True)
    if artifact:
        artifact.fill_experts(name, *stacks)
    outputs = type(experts).forward(experts, *inputs)
    for stack, data in zip(stacks, stored, strict=True):
        stack.data = data
    return outputs
