"""Turning a pytorch_model.bin into safetensors, without running anything in it."""

import zipfile
from pathlib import Path

from audition.checkpoints.tensors import MAX_TENSORS, Tensor, write_header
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
