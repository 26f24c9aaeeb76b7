"""Turning a reward model into one safetensors file with its tokenizer."""

import json
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from audition.artifacts.manifest import ArtifactWriter, Manifest
from audition.checkpoints.checkpoint import Checkpoint, count_parameters, without_masks
from audition.checkpoints.contents import fitted_config
from audition.checkpoints.tensors import Tensor, copy_tensor, write_header
from audition.checkpoints.tokenizer_files import copy_tokenizer


def tensorize(checkpoint: Checkpoint, scratch: Path, out: ArtifactWriter) -> Manifest:
    target = scratch / "model.safetensors"
    with ExitStack() as opened:
        # One header needs every shard's, so here they are all on disk together.
        tensors: dict[str, Tensor] = {}
        streams: dict[str, BinaryIO] = {}
        for number, shard in enumerate(checkpoint.shards):
            folder = scratch / f"shard-{number}"
            folder.mkdir()
            opened.callback(shutil.rmtree, folder)
            path, found = opened.enter_context(checkpoint.open_shard(shard, folder))
            tensors |= without_masks(found)
            streams |= dict.fromkeys(found, opened.enter_context(path.open("rb")))
        with target.open("wb") as sink:
            for name, offset in write_header(sink, tensors).items():
                sink.seek(offset)
                copy_tensor(name, tensors[name], streams[name], sink)
    out.add(target)
    (scratch / "config.json").write_text(
        json.dumps(fitted_config(checkpoint.config, tensors), indent=2)
    )
    out.add(scratch / "config.json")
    for path in copy_tokenizer(checkpoint.source, checkpoint.config, scratch):
        out.add(path)
    return out.finish("none", count_parameters(tensors), checkpoint.bytes)
