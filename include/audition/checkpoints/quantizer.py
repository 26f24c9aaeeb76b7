"""A streaming quantizer to the compressed-tensors format that transformers and vLLM load."""

import json
from pathlib import Path
from typing import Any

from audition.artifacts.manifest import ArtifactWriter, Manifest
from audition.artifacts.tensor_errors import write_worst
from audition.checkpoints.checkpoint import Checkpoint, count_parameters
from audition.checkpoints.kernel import Kernel
from audition.checkpoints.schemes import Layout, layout_for
from audition.checkpoints.shards import ShardWriter
from audition.checkpoints.source import read_json
from audition.checkpoints.tensors import Tensor
from audition.checkpoints.tokenizer import copy_tokenizer
from audition.errors import InputError
from audition.submission.spec import Scheme

# A name alone cannot tell a Linear from an embedding, a router or GPT-2's transposed Conv1D.
# In these families it can; any other is copied as it is.
QUANTIZED_FAMILIES = frozenset(
    {"gemma", "gemma2", "gemma3_text", "llama", "mistral", "phi", "phi3", "qwen2", "qwen3"}
)


def quantize(
    checkpoint: Checkpoint, scheme: Scheme, kernel: Kernel, scratch: Path, out: ArtifactWriter
) -> Manifest:
    known = checkpoint.model_type in QUANTIZED_FAMILIES
    layout = layout_for(scheme, checkpoint) if known else None
    shards = ShardWriter(checkpoint, layout, kernel, scratch, out)
    shards.write_all()

    config = checkpoint.config
    if layout:
        checkpoint.check_layers(shards.read)
        config = _patched_config(checkpoint, shards.read, layout)
        out.add(write_worst(shards.errors, scratch))
    documents = {"config.json": config}
    if generation := read_json(checkpoint.source, "generation_config.json"):
        documents["generation_config.json"] = generation
    if list(shards.written) != ["model.safetensors"]:
        documents["model.safetensors.index.json"] = _index(shards.written)
    for file, document in documents.items():
        (scratch / file).write_text(json.dumps(document, indent=2))
        out.add(scratch / file)
    for path in copy_tokenizer(checkpoint.source, checkpoint.config, scratch):
        out.add(path)
    return out.finish(scheme if layout else "none", count_parameters(shards.read), checkpoint.bytes)


def _index(files: dict[str, dict[str, Tensor]]) -> dict[str, Any]:
    size = sum(tensor.bytes for tensors in files.values() for tensor in tensors.values())
    places = {name: file for file, tensors in files.items() for name in tensors}
    return {"metadata": {"total_size": size}, "weight_map": places}


def _patched_config(
    checkpoint: Checkpoint, tensors: dict[str, Tensor], layout: Layout
) -> dict[str, Any]:
    """The source's own JSON, patched: saving it through transformers would rename keys."""
    config = checkpoint.config | {"quantization_config": layout.config()}
    if "lm_head.weight" in tensors:
        # Older vLLM goes by the flag alone, and would drop a head that differs.
        config["tie_word_embeddings"] = False
    elif not config.get("tie_word_embeddings", checkpoint.model_type.startswith("gemma")):
        raise InputError(
            f"{checkpoint.source.name} has no lm_head.weight, and its config.json does not set "
            "tie_word_embeddings. Save the model with its head."
        )
    return config
