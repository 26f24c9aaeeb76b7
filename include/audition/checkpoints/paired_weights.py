"""A source's weights beside its artifact's, read as float32 a block of rows at a time.

Nothing is mapped, since a process is charged for the pages that it has touched.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from audition.checkpoints.checkpoint import Checkpoint, Shard
from audition.checkpoints.kernel import dequantize
from audition.checkpoints.language_model import text_name
from audition.checkpoints.schemes import layout_of
from audition.checkpoints.source import FolderSource, read_json
from audition.checkpoints.tensors import Floats, Openable, Tensor, decode, read_header
from audition.errors import PlatformError
from audition.system.progress import Activity, Tracker

log = logging.getLogger(__name__)

BLOCK_ELEMENTS = 1 << 21
_LAYERS = "model.layers."
_LAYERS_A_LINE = 10  # of progress


@dataclass(frozen=True)
class _Stored:
    path: Openable
    tensor: Tensor

    def blocks(self, most_rows: int = BLOCK_ELEMENTS) -> Iterator[range]:
        rows, width = self.tensor.shape
        step = max(1, min(most_rows, BLOCK_ELEMENTS // width))
        return (range(start, min(start + step, rows)) for start in range(0, rows, step))

    def read(self, rows: range) -> bytes:
        size = self.tensor.bytes // self.tensor.shape[0]
        with self.path.open("rb") as stream:
            stream.seek(self.tensor.offset + rows.start * size)
            return stream.read(len(rows) * size)

    def floats(self, rows: range) -> Floats:
        return decode(self.read(rows), self.tensor.dtype).reshape(len(rows), *self.tensor.shape[1:])


def _layer_of(name: str) -> int:
    number = name.removeprefix(_LAYERS).partition(".")[0]
    return int(number) if number.isdecimal() else -1


class PairedWeights:
    """Ask for the layers in order: a source shard stays on disk only until its last has passed."""

    def __init__(self, checkpoint: Checkpoint, artifact: Path, scratch: Path) -> None:
        built = FolderSource(artifact)
        layout = layout_of(read_json(built, "config.json"))
        if layout is None:
            raise PlatformError("The artifact is not quantized.")
        self._checkpoint, self._layout, self._scratch = checkpoint, layout, scratch
        self._artifact = {
            name: _Stored(artifact / file, tensor)
            for file in built.files
            if file.endswith(".safetensors")
            for name, tensor in read_header(built, file).items()
        }
        scales = (name for name in self._artifact if name.endswith(".weight_scale"))
        self.quantized = frozenset(name.removesuffix(".weight_scale") for name in scales)
        self._shard_of = {
            text_name(name): shard
            for shard in checkpoint.shards
            for name in shard.tensors or shard.named or ()
        }
        self._fetched: dict[str, _Stored] = {}
        self._on_disk: list[tuple[int, ExitStack]] = []  # each with its last layer
        self._layer = -1
        layers = max(map(_layer_of, self.quantized), default=0) + 1
        self._tracker = Tracker(Activity.DAMAGE, layers)

    def has(self, name: str) -> bool:
        return name in self._artifact

    def blocks(self, name: str, most_rows: int) -> Iterator[range]:
        return self._artifact[name].blocks(most_rows)

    def kept(self, name: str, rows: range | None = None) -> Floats:
        """A tensor that is not quantized, and so is in the artifact as it is in the source."""
        stored = self._artifact[name]
        return stored.floats(rows or range(stored.tensor.shape[0]))

    def before(self, module: str) -> Iterator[Floats]:
        """A quantized module's weight, as the source has it."""
        name = f"{module}.weight"
        self._move_to(_layer_of(name))
        if name not in self._fetched:
            # A pickle that has no index does not list its tensors, but is the only shard.
            self._fetch(self._shard_of.get(name, self._checkpoint.shards[0]))
        self._tracker.reach(self._layer)
        stored = self._fetched[name]
        return map(stored.floats, stored.blocks())

    def after(self, module: str, width: int) -> Iterator[Floats]:
        """The same weight, as the artifact has it."""
        levels = self._artifact[f"{module}.weight{self._layout.suffix}"]
        scales = self._artifact[f"{module}.weight_scale"]
        for rows in levels.blocks(BLOCK_ELEMENTS // width):
            data = np.frombuffer(levels.read(rows), np.uint8).reshape(len(rows), -1)
            yield dequantize(data, scales.floats(rows).ravel(), width, self._layout)

    def close(self) -> None:
        self._tracker.finish()
        for _, opened in self._on_disk:
            opened.close()

    def _fetch(self, shard: Shard) -> None:
        with ExitStack() as opened:
            path, tensors = opened.enter_context(self._checkpoint.open_shard(shard, self._scratch))
            found = {text_name(name): _Stored(path, tensor) for name, tensor in tensors.items()}
            self._fetched |= found
            self._on_disk.append((max(map(_layer_of, found)), opened.pop_all()))

    def _move_to(self, layer: int) -> None:
        if layer == self._layer:
            return
        self._layer = layer
        if layer and not layer % _LAYERS_A_LINE:
            log.info("compared %d layers with the source", layer)
        for last, opened in self._on_disk:
            if last < layer:
                opened.close()
