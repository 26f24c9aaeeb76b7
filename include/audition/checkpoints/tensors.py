"""Safetensors files, read and written a few rows at a time.

The safetensors library works on whole tensors, and cannot read a header over the network.
"""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from audition.checkpoints.source import FolderSource, Source, parse_json
from audition.errors import InputError

MAX_HEADER_BYTES = 25_000_000
MAX_TENSORS = 200_000
_MAX_RANK = 8
_FIRST_READ = 100_000  # holds most headers whole
CHUNK_ELEMENTS = 1 << 18  # small enough to stay in the processor's cache
_ITEM_BYTES = {
    **dict.fromkeys(("BOOL", "U8", "I8", "F8_E4M3", "F8_E5M2"), 1),
    **dict.fromkeys(("U16", "I16", "F16", "BF16"), 2),
    **dict.fromkeys(("U32", "I32", "F32"), 4),
    **dict.fromkeys(("U64", "I64", "F64"), 8),
}
FLOATS = ("BF16", "F16", "F32")

Floats = NDArray[np.float32]


class Openable(Protocol):
    """A path, or what can be read like the file at one."""

    def open(self, mode: Literal["rb"]) -> BinaryIO: ...


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    offset: int = 0  # from the start of the file

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def item_bytes(self) -> int:
        return _ITEM_BYTES[self.dtype]

    @property
    def bytes(self) -> int:
        return self.elements * self.item_bytes


def require_no_pointer(source: Source, file: str, head: bytes) -> None:
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{file} in {source.name} is a Git LFS pointer. Run `git lfs pull`.")


def incomplete(label: str, size: int) -> InputError:
    return InputError(
        f"{label} is incomplete: it ends after {size:,} bytes, as when an upload or a copy is cut "
        "short. Upload it again."
    )


def read_header(source: Source, file: str, max_bytes: int = MAX_HEADER_BYTES) -> dict[str, Tensor]:
    def corrupt(why: str) -> InputError:
        return InputError(f"{file} in {source.name} is corrupt: {why}. Upload it again.")

    head, size = source.read(file, 0, _FIRST_READ)
    require_no_pointer(source, file, head)
    length = int.from_bytes(head[:8], "little")
    cut_short = incomplete(f"{file} in {source.name}", size)
    if size <= 8 or (head[8:9] == b"{" and size - 8 < length <= max_bytes):
        raise cut_short
    if not 0 < length <= size - 8:
        raise corrupt("it has no safetensors header")
    if length > max_bytes:
        raise corrupt(f"its header is over the limit of {max_bytes:,} bytes")
    if 8 + length > len(head):
        head += source.read(file, len(head), 8 + length - len(head))[0]
    try:
        entries = parse_json(head[8 : 8 + length])
        entries.pop("__metadata__", None)
        if len(entries) > MAX_TENSORS:
            raise corrupt(f"it has over {MAX_TENSORS:,} tensors")
        tensors = {name: _described(entry, 8 + length) for name, entry in entries.items()}
    except (AttributeError, KeyError, TypeError, ValueError):
        raise corrupt("its header cannot be read") from None
    if (name := _first_overlapping(tensors)) is not None:
        raise corrupt(f"the tensor {name:.100} does not fit in it")
    if any(tensor.offset + tensor.bytes > size for tensor in tensors.values()):
        raise cut_short
    return tensors


def _first_overlapping(tensors: dict[str, Tensor]) -> str | None:
    """Tensors that share bytes would make an artifact of any size from a small file."""
    free = 0
    for name, tensor in sorted(tensors.items(), key=lambda item: (item[1].offset, item[1].bytes)):
        if tensor.offset < free:
            return name
        free = tensor.offset + tensor.bytes
    return None


def _described(entry: Any, data_start: int) -> Tensor:
    (start, end), shape = entry["data_offsets"], tuple(entry["shape"])
    numbers = (start, end, *shape)
    if len(shape) > _MAX_RANK or not all(type(n) is int and 0 <= n < 2**63 for n in numbers):
        raise ValueError("not a shape and offsets")
    tensor = Tensor(entry["dtype"], shape, data_start + start)
    if tensor.bytes != end - start:
        raise ValueError("the shape and the offsets disagree")
    return tensor


class MappedTensors(Mapping[str, tuple[Tensor, NDArray[np.uint8]]]):
    """A folder's tensors, each with its bytes by row, which are mapped while they are in use."""

    def __init__(self, folder: Path) -> None:
        source = FolderSource(folder)
        self._places = {
            name: (folder / file, tensor)
            for file in source.files
            if file.endswith(".safetensors")
            for name, tensor in read_header(source, file).items()
            if tensor.bytes
        }

    def __getitem__(self, name: str) -> tuple[Tensor, NDArray[np.uint8]]:
        path, tensor = self._places[name]
        data = np.memmap(path, np.uint8, "r", tensor.offset, tensor.bytes)
        return tensor, np.asarray(data).reshape(*tensor.shape[:1], -1)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def write_header(stream: BinaryIO, tensors: Mapping[str, Tensor]) -> dict[str, int]:
    """Start a file, and return the offset at which each tensor's bytes belong."""
    entries: dict[str, object] = {"__metadata__": {"format": "pt"}}
    starts, end = {}, 0
    # Widest items first, so that every tensor is aligned for a memory map.
    for name, tensor in sorted(tensors.items(), key=lambda item: (-item[1].item_bytes, item[0])):
        starts[name], end = end, end + tensor.bytes
        entries[name] = {
            "dtype": tensor.dtype,
            "shape": tensor.shape,
            "data_offsets": [starts[name], end],
        }
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    stream.write(len(header).to_bytes(8, "little") + header)
    return {name: 8 + len(header) + start for name, start in starts.items()}


def read_chunks(
    tensor: Tensor, stream: BinaryIO, width: int = 1, elements: int = CHUNK_ELEMENTS
) -> Iterator[bytes]:
    """The tensor's bytes, about `elements` at a time, in whole rows of `width`."""
    stream.seek(tensor.offset)
    step = max(1, elements // width) * width * tensor.item_bytes
    for start in range(0, tensor.bytes, step):
        size = min(step, tensor.bytes - start)
        data = stream.read(size)
        if len(data) < size:
            raise EOFError(f"{stream.name} is shorter than its header says")
        yield data


def sample_rows(tensor: Tensor, stream: BinaryIO, count: int) -> bytes:
    """At most `count` of a matrix's rows, evenly spread."""
    rows, data = tensor.shape[0], bytearray()
    size = tensor.bytes // rows
    # An odd step, so as not to meet every attention head at the same place.
    for row in range(0, rows, -(-rows // count) | 1):
        stream.seek(tensor.offset + row * size)
        data += stream.read(size)
    return bytes(data)


def copy_tensor(name: str, tensor: Tensor, source: BinaryIO, sink: BinaryIO) -> None:
    for data in read_chunks(tensor, source):
        if tensor.dtype in FLOATS:
            require_finite(name, decode(data, tensor.dtype))
        elif tensor.dtype == "F8_E4M3" and (b"\x7f" in data or b"\xff" in data):
            raise _not_finite(name)
        sink.write(data)


def require_finite(name: str, values: Floats) -> None:
    if not np.isfinite(values).all():
        raise _not_finite(name)


def _not_finite(name: str) -> InputError:
    return InputError(
        f"The tensor {name:.100} holds NaN or infinity, as a diverged training run or an "
        "overflowing merge leaves. Submit an earlier checkpoint."
    )


def decode(data: bytes, dtype: str) -> Floats:
    if dtype == "BF16":  # the upper half of a float32
        bits = np.frombuffer(data, "<u2").astype(np.uint32)
        bits <<= 16
        return bits.view(np.float32)
    return np.frombuffer(data, "<f2" if dtype == "F16" else "<f4").astype(np.float32)


def encode(values: Floats, dtype: str) -> bytes:
    """Each value rounded to the nearest that `dtype` can hold."""
    import ml_dtypes

    stored = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}[dtype]
    return values.astype(stored, copy=False).tobytes()


def encode_upward(values: Floats, dtype: str) -> bytes:
    """Positive values in `dtype`, each rounded up to the next that it can hold."""
    if dtype == "BF16":
        return ((values.view(np.uint32) + 0xFFFF) >> 16).astype("<u2").tobytes()
    if dtype == "F16":
        half = values.astype("<f2")
        return np.where(half < values, np.nextafter(half, np.float16("inf")), half).tobytes()
    return values.tobytes()
