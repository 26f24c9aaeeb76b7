"""What quantizing did to a model: its next-token odds on a fixed chat, before and after."""

import json
from collections import Counter
from contextlib import ExitStack
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from audition.checkpoints.checkpoint import Checkpoint
from audition.checkpoints.kernel import dequantize
from audition.checkpoints.schemes import Layout, layout_of
from audition.checkpoints.source import FolderSource, read_json
from audition.checkpoints.tensors import MappedTensors, decode
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import InputError, PlatformError
from audition.serving.linear import product
from audition.serving.loading import load_strictly
from audition.submission.record import Damage

TOKENS = 192
_ROWS = 32  # of logits that are compared at a time: a vocabulary may have 260,000 words
_HEAD_ROWS = 8192  # of a weight that are widened to float32 at a time
_TORCH_DTYPES = {"BF16": "bfloat16", "F16": "float16"}


def chat_text() -> str:
    """Model-written. Changing it changes every figure that is measured on it."""
    return resources.files(__package__).joinpath("damage_chat.txt").read_text("utf-8")


def compare(expected: Any, found: Any) -> Damage:
    """From two tensors of logits, with a row for each token."""
    import torch

    expected, found = expected.flatten(0, -2), found.flatten(0, -2)
    divergence = torch.zeros(())
    for before, after in zip(expected.split(_ROWS), found.split(_ROWS), strict=True):
        p, q = before.log_softmax(-1), after.log_softmax(-1)
        divergence += (p.exp() * (p - q)).sum()
    if not divergence.isfinite():
        raise InputError("The model's logits are not finite.")
    return Damage(
        mean_kl=max(0, float(divergence) / len(expected)),
        top1_agreement=float((expected.argmax(-1) == found.argmax(-1)).float().mean()),
        tokens=len(expected),
    )


def measure_damage(checkpoint: Checkpoint, artifact: Path, scratch: Path) -> Damage:
    """One model is loaded, in its own type. Each weight is float32 only while it is used."""
    import torch

    built = FolderSource(artifact)
    layout, stored = layout_of(read_json(built, "config.json")), MappedTensors(artifact)
    if layout is None:
        raise PlatformError(f"The artifact in {artifact} is not quantized.")
    context = checkpoint.number("max_position_embeddings") or TOKENS
    ids = torch.tensor([ChatTokenizer(built).encode(chat_text())[: min(TOKENS, context)]])
    with ExitStack() as opened, torch.no_grad():
        model = _load_source(checkpoint, scratch, opened)
        linears = _compute_in_float32(model)
        expected = model(ids, use_cache=False).logits
        quantized = {name for name in linears if f"{name}.weight_scale" in stored}
        if len(quantized) != sum(name.endswith(".weight_scale") for name in stored):
            raise InputError("transformers does not know its tensors by their own names.")
        for name in quantized:
            linears[name].forward = partial(_quantized, stored, layout, name, linears[name])
        return compare(expected, model(ids, use_cache=False).logits)


def _load_source(checkpoint: Checkpoint, scratch: Path, opened: ExitStack) -> Any:
    """From a folder of only what the quantizer read, so no other file of the repo is opened."""
    folder = scratch / "source"
    folder.mkdir()
    places: dict[str, str] = {}
    sizes: Counter[str] = Counter()
    for number, shard in enumerate(checkpoint.shards):
        path, tensors = opened.enter_context(checkpoint.open_shard(shard, scratch))
        link = folder / f"{number}.safetensors"
        link.symlink_to(path.resolve())
        for name, tensor in tensors.items():
            places[name] = link.name
            sizes[tensor.dtype] += tensor.bytes
    index = {"metadata": {}, "weight_map": places}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "config.json").write_text(json.dumps(checkpoint.config))
    dtype = _TORCH_DTYPES.get(sizes.most_common(1)[0][0], "float32")
    return load_strictly("AutoModelForCausalLM", folder, "source model", dtype)


def _compute_in_float32(model: Any) -> dict[str, Any]:
    """Returns the Linears, by name."""
    import torch

    linears: dict[str, Any] = {}
    for name, module in model.named_modules():
        if type(module) is torch.nn.Linear:
            linears[name] = module
            linears[name].forward = partial(_unquantized, module)
        elif isinstance(module, torch.nn.Embedding):
            module.register_forward_hook(lambda _module, _ids, rows: rows.float())
        else:
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.float()
    return linears


def _unquantized(linear: Any, inputs: Any) -> Any:
    import torch

    parts = [product(inputs, rows.float()) for rows in linear.weight.split(_HEAD_ROWS)]
    return _biased(linear, torch.cat(parts, -1))


def _quantized(stored: MappedTensors, layout: Layout, name: str, linear: Any, inputs: Any) -> Any:
    import torch

    _, rows = stored[f"{name}.weight{layout.suffix}"]
    scale, scales = stored[f"{name}.weight_scale"]
    weight = dequantize(rows, decode(scales.tobytes(), scale.dtype), linear.in_features, layout)
    return _biased(linear, product(inputs, torch.from_numpy(weight)))


def _biased(linear: Any, outputs: Any) -> Any:
    return outputs if linear.bias is None else outputs + linear.bias
