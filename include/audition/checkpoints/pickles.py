"""Turning a pytorch_model.bin into safetensors, without running anything in it."""

import zipfile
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


def pickle_size(source: Source, file: str) -> int:
    """Refuses one whose two ends show that it is not all there."""
    head, size = source.read(file, 0, 100)
    require_no_pointer(source, file, head)
    if head.startswith(_ZIP_START):
        tail = source.read(file, max(0, size - _ZIP_END_BYTES), _ZIP_END_BYTES)[0]
        whole = _ZIP_END in tail[:-18]  # with the rest of its record
    else:
        whole = not (_ZIP_START.startswith(head) or _LEGACY_START.startswith(head))
    if not whole:
        raise incomplete(f"{file} in {source.name}", size)
    return size


def convert_pickle(pickle: Path, target: Path, label: str) -> None:
    import torch

    try:
        state = _load(pickle)
        tensors = {name: Tensor(_DTYPES[str(t.dtype)], tuple(t.shape)) for name, t in state.items()}
        size = sum(tensor.bytes for tensor in tensors.values())
        if len(tensors) > MAX_TENSORS or size > _MAX_GROWTH * pickle.stat().st_size:
            raise ValueError(f"it unpacks to {len(tensors):,} tensors of {size:,} bytes")
        with target.open("wb") as sink:
            for name, offset in write_header(sink, tensors).items():
                sink.seek(offset)
                sink.write(state[name].detach().reshape(-1).contiguous().view(torch.uint8).numpy())
    except EOFError:
        raise incomplete(label, pickle.stat().st_size) from None
    except Exception as error:
        if is_out_of_resources(error):
            raise
        raise InputError(
            f"{label} does not hold plain weights ({describe(error):.120}). "
            "Save the model as safetensors."
        ) from None


def _load(pickle: Path) -> Any:
    """Raises EOFError if it was cut short."""
    import torch

    if zipfile.is_zipfile(pickle):  # mapped, so that it is never in memory whole
        return torch.load(pickle, map_location="cpu", weights_only=True, mmap=True)
    with pickle.open("rb") as stream:
        legacy = stream.read(len(_LEGACY_START)) == _LEGACY_START
        stream.seek(0)
        try:
            return torch.load(stream, map_location="cpu", weights_only=True)
        except Exception as error:  # which one depends on where the cut fell
            if legacy and ("unexpected EOF" in str(error) or not stream.read(1)):
                raise EOFError from error
            raise
