"""Turning a pytorch_model.bin into safetensors, without running anything in it."""

import pickletools
import zipfile
from collections import deque
from io import BytesIO
from pathlib import Path
from typing import Any

from audition.checkpoints.source import Source
from audition.checkpoints.tensors import (
    MAX_TENSORS,
    Tensor,
    incomplete,
    require_no_pointer,
    write_header,
)
from audition.errors import InputError, describe, is_out_of_resources

_DTYPES = {
    "torch.bfloat16": "BF16",
    "torch.float16": "F16",
    "torch.float32": "F32",
    "torch.float64": "F64",
    "torch.bool": "BOOL",
    "torch.uint8": "U8",
    **{f"torch.int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
}
# Tied tensors are stored once and written once each. Without a limit, a few views fill a disk.
_MAX_GROWTH = 4
_ZIP_START, _ZIP_END = b"PK\x03\x04", b"PK\x05\x06"
_ZIP_END_BYTES = 22 + 65535  # its last record, and the longest comment that may follow
# Before torch 1.6, a file was no zip. It began with a pickle of this number.
_LEGACY_START = b"\x80\x02\x8a\x0a" + 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_LEGACY_PICKLES = 5  # that number, a version, the machine, the tensors, and their storages' keys
_LEGACY_HEAD_BYTES = 1 << 19  # enough for thousands of tensors
_WIDTHS = {"Double": 8, "Long": 8, "Float": 4, "Int": 4, "Half": 2, "BFloat16": 2, "Short": 2}


def pickle_size(source: Source, file: str) -> int:
    """Refuses one that is not all there."""
    head, size = source.read(file, 0, 100)
    require_no_pointer(source, file, head)
    if head.startswith(_ZIP_START):
        tail = source.read(file, max(0, size - _ZIP_END_BYTES), _ZIP_END_BYTES)[0]
        whole = _ZIP_END in tail[:-18]  # with the rest of its record
    elif head.startswith(_LEGACY_START):
        whole = size >= _least_legacy_size(source.read(file, 0, _LEGACY_HEAD_BYTES)[0])
    else:
        whole = not (_ZIP_START.startswith(head) or _LEGACY_START.startswith(head))
    if not whole:
        raise incomplete(f"{file} in {source.name}", size)
    return size


def _least_legacy_size(head: bytes) -> int:
    """Its pickles list the storages that follow them. Their opcodes are read, and never run."""
    stream = BytesIO(head)
    storages: dict[str, int] = {}
    memo: dict[Any, Any] = {}
    latest: deque[Any] = deque([None] * 5, maxlen=5)
    try:
        for _ in range(_LEGACY_PICKLES):
            for opcode, value, _ in pickletools.genops(stream):
                if opcode.name.endswith("PUT"):
                    memo[value] = latest[-1]
                elif opcode.name == "BINPERSID":
                    word, kind, key, _, elements = latest
                    if word == "storage" and type(elements) is int:
                        name = str(kind).removeprefix("torch ").removesuffix("Storage")
                        storages[str(key)] = 8 + elements * _WIDTHS.get(name, 1)  # after its length
                elif value is not None:
                    latest.append(memo.get(value) if opcode.name.endswith("GET") else value)
    except ValueError:  # the head ends inside a pickle, or it is none
        return 0 if stream.read(1) else len(head) + 1
    return stream.tell() + sum(storages.values())


def convert_pickle(pickle: Path, target: Path, label: str) -> None:
    import torch

    try:
        # Mapped, so that it is never in memory whole. Files from before torch 1.6 cannot be.
        mapped = zipfile.is_zipfile(pickle)
        state = torch.load(pickle, map_location="cpu", weights_only=True, mmap=mapped)
        tensors = {name: Tensor(_DTYPES[str(t.dtype)], tuple(t.shape)) for name, t in state.items()}
        size = sum(tensor.bytes for tensor in tensors.values())
        if len(tensors) > MAX_TENSORS or size > _MAX_GROWTH * pickle.stat().st_size:
            raise ValueError(f"it unpacks to {len(tensors):,} tensors of {size:,} bytes")
        with target.open("wb") as sink:
            for name, offset in write_header(sink, tensors).items():
                sink.seek(offset)
                sink.write(state[name].detach().reshape(-1).contiguous().view(torch.uint8).numpy())
    except Exception as error:
        if is_out_of_resources(error):
            raise
        raise InputError(
            f"{label} does not hold plain weights ({describe(error):.120}). "
            "Save the model as safetensors."
        ) from None
