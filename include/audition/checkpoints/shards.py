"""Writing an artifact's weights, with download, quantization and upload overlapped."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from audition.artifacts.manifest import ArtifactWriter
from audition.checkpoints.checkpoint import Checkpoint
from audition.checkpoints.families import is_linear
from audition.checkpoints.kernel import Kernel, relative_error
from audition.checkpoints.schemes import Layout
from audition.checkpoints.tensors import (
    Openable,
    Tensor,
    copy_tensor,
    read_chunks,
    sample_rows,
    write_header,
)
from audition.errors import InputError
from audition.system.processes import usable_cores
from audition.system.progress import Activity, Tracker

log = logging.getLogger(__name__)

# Of source tensors in one written file. Small, so that even a source in one file is hashed and
# uploaded while it is still being quantized.
FILE_BYTES = 800_000_000
_SAMPLED_ROWS = 32  # of each tensor, to estimate its error
_MAX_THREADS = 4  # more would mostly wait for the interpreter's lock

Task = Callable[[], None]


@contextmanager
def _worker_thread() -> Iterator[Callable[[Task], None]]:
    """Runs tasks in the background. Each waits for the last, which bounds the files on disk."""
    last: Future[None] | None = None

    def submit(task: Task) -> None:
        nonlocal last
        if last:
            last.result()
        last = pool.submit(task)

    with ThreadPoolExecutor(1) as pool:
        yield submit
        if last:
            last.result()


def _split(tensors: dict[str, Tensor]) -> list[dict[str, Tensor]]:
    parts: list[dict[str, Tensor]] = []
    room = 0
    for name, tensor in sorted(tensors.items(), key=lambda item: item[1].offset):
        if tensor.bytes > room or not parts:
            parts.append({})
            room = FILE_BYTES
        parts[-1][name] = tensor
        room -= tensor.bytes
    return parts


@dataclass
class ShardWriter:
    """Two source shards and two written files are on disk at most, and a few rows in memory."""

    checkpoint: Checkpoint
    keep: Callable[[dict[str, Tensor]], dict[str, Tensor]]
    layout: Layout | None  # None copies every tensor
    kernel: Kernel
    scratch: Path
    out: ArtifactWriter
    # The shapes of the weights of a model that is already quantized.
    arriving: dict[str, tuple[int, ...]] = field(default_factory=dict)
    # Tensors that must be the same, since only one of them is kept.
    copies: tuple[str, ...] = ()
    read: dict[str, Tensor] = field(default_factory=dict)
    written: dict[str, dict[str, Tensor]] = field(default_factory=dict)  # by file
    errors: dict[str, float] = field(default_factory=dict)  # of each quantized tensor
    _digests: set[bytes] = field(default_factory=set)  # of the copies

    def __post_init__(self) -> None:
        self._tracker = Tracker(Activity.QUANTIZE, self.checkpoint.bytes)

    def quantize_all(self) -> None:
        # Downloads stay on this thread, where an interrupt stops them.
        with ExitStack() as leftovers, _worker_thread() as upload, _worker_thread() as convert:
            for shard in self.checkpoint.shards:
                opened = leftovers.enter_context(ExitStack())
                path, tensors = opened.enter_context(
                    self.checkpoint.open_shard(shard, self.scratch)
                )
                convert(partial(self._convert, opened, path, tensors, upload))
        self._tracker.finish()  # some tensors are not kept

    def _convert(
        self,
        opened: ExitStack,
        path: Openable,
        tensors: dict[str, Tensor],
        upload: Callable[[Task], None],
    ) -> None:
        self._tracker.advance(0)
        for name in tensors.keys() & self.copies:
            self._compare_copy(path, tensors[name])
        tensors = self.keep(tensors)
        self.read |= tensors
        parts = _split(tensors)
        alone = len(parts) == len(self.checkpoint.shards) == 1
        with opened:
            for part in parts:
                suffix = "" if alone else f"-{len(self.written) + 1:05}"
                target = self.scratch / f"model{suffix}.safetensors"
                self._write_file(path, part, target)
                upload(partial(self.out.add, target))

    def _compare_copy(self, path: Openable, tensor: Tensor) -> None:
        digest = hashlib.sha256()
        with path.open("rb") as source:
            for data in read_chunks(tensor, source):
                digest.update(data)
        self._digests.add(digest.digest())
        if len(self._digests) > 1:
            raise InputError(
                f"{' and '.join(self.copies)} differ in some rows, though this family ties them. "
                "Save the model with the two tied."
            )

    def _layout_of(self, name: str, tensor: Tensor) -> Layout | None:
        return self.layout if is_linear(name) and len(tensor.shape) == 2 else None

    def _write_file(self, path: Openable, tensors: dict[str, Tensor], target: Path) -> None:
        planned: dict[str, Tensor] = {}
        for name, tensor in tensors.items():
            layout = self._layout_of(name, tensor)
            planned |= layout.tensors(name, tensor) if layout else {name: tensor}
        with target.open("wb") as sink:
            offsets = write_header(sink, planned)
        with ThreadPoolExecutor(min(usable_cores(), _MAX_THREADS)) as pool:
            write = partial(self._write_tensor, path, target, offsets)
            written = pool.map(write, tensors, tensors.values())
            for tensor, _ in zip(tensors.values(), written, strict=True):
                self._tracker.advance(tensor.bytes)
        self.written[target.name] = planned
        quantized = sum(map(bool, map(self._layout_of, tensors, tensors.values())))
        log.info(
            "wrote %s%s", target.name, f", with {quantized} tensors quantized" * bool(quantized)
        )

    def _check_stored_shape(self, name: str, tensor: Tensor, source: BinaryIO) -> None:
        """A packed weight's width is data, so the check of the headers could not see it."""
        packed = self.arriving.get(name.removesuffix("_shape"))
        if name.endswith("_shape") and packed:
            found = np.frombuffer(b"".join(read_chunks(tensor, source)), "<i8")
            if tuple(found) != packed:
                raise InputError(
                    f"The tensor {name:.100} says {found.tolist()}, but config.json calls for "
                    f"{list(packed)}. Submit the model that it was quantized from."
                )

    def _write_tensor(
        self, path: Openable, target: Path, offsets: dict[str, int], name: str, tensor: Tensor
    ) -> None:
        layout = self._layout_of(name, tensor)
        with path.open("rb") as source, target.open("r+b") as sink:
            sink.seek(offsets[name + layout.suffix if layout else name])
            if layout is None:
                self._check_stored_shape(name, tensor, source)
                copy_tensor(name, tensor, source, sink)
                return
            width, scales = tensor.shape[1], bytearray()
            for data in read_chunks(tensor, source, width, self.kernel.chunk_elements):
                rows, scale = self.kernel.quantize(name, data, tensor.dtype, width, layout)
                sink.write(rows.data)
                scales += scale
            sample = sample_rows(tensor, source, _SAMPLED_ROWS)
            self.errors[name] = relative_error(name, sample, tensor.dtype, width, layout)
            sink.seek(offsets[f"{name}_scale"])
            sink.write(scales)
            if not layout.floating:
                sink.seek(offsets[f"{name}_shape"])
                sink.write(np.array(tensor.shape, "<i8").tobytes())
