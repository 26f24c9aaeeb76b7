"""The arithmetic of every scheme: symmetric rounding to the nearest level."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from audition.checkpoints.schemes import Layout
from audition.checkpoints.tensors import (
    CHUNK_ELEMENTS,
    Floats,
    decode,
    encode_upward,
    require_finite,
)
from audition.errors import InputError

Device = Literal["auto", "cpu", "cuda"]

_SMALLEST_SCALE = np.float32(1e-12)  # keeps an all-zero row from dividing by zero
_GPU_CHUNK_ELEMENTS = 1 << 23  # each trip to a GPU has a fixed cost
# A float32 this large has no fraction, so adding it rounds, and the level is in the low bits.
_ROUNDER = 3 << 22


class Kernel:
    """Runs in NumPy, or through torch on `torch_device`. Both give the same bytes."""

    def __init__(self, torch_device: str | None = None) -> None:
        self.chunk_elements = _GPU_CHUNK_ELEMENTS if torch_device == "cuda" else CHUNK_ELEMENTS
        self._device = torch_device
        self._xp: Any = np
        if torch_device:
            import torch

            self._xp = torch

    def quantize(
        self, name: str, data: bytes, dtype: str, width: int, layout: Layout
    ) -> tuple[NDArray[np.uint8], bytes]:
        """Whole rows of a tensor as the layout stores them, and their scales in `dtype`."""
        xp = self._xp
        weights = self._load(data, dtype).reshape(-1, layout.group or width)
        largest = self._unload(xp.maximum(xp.amax(weights, 1), -xp.amin(weights, 1)))
        require_finite(name, largest)
        top = np.float32(448 if layout.floating else 127 if layout.bits == 8 else 7.5)
        # Dividing by the scale as it is stored, rounded up, keeps each weight within half a step.
        scales = encode_upward(np.maximum(largest / top, _SMALLEST_SCALE), dtype)
        weights /= self._load(scales, dtype)[:, None]
        weights = weights.reshape(-1, width)
        return self._as_fp8(weights) if layout.floating else self._pack(weights, layout), scales

    def _pack(self, weights: Any, layout: Layout) -> Any:
        """Offset to be positive, first in an int32's lowest bits: in little-endian, in order."""
        xp = self._xp
        weights += _ROUNDER + 2 ** (layout.bits - 1)
        levels = self._unload(xp.asarray(weights.view(xp.int32), dtype=xp.uint8))
        if padding := -levels.shape[1] % (32 // layout.bits):
            levels = np.pad(levels, ((0, 0), (0, padding)))
        if layout.bits == 8:
            return levels
        pairs = np.minimum(levels, 15).view("<u2")  # 7.5 rounds up to a level that is not there
        return (pairs | pairs >> 4).astype(np.uint8)

    def _as_fp8(self, weights: Any) -> Any:
        import ml_dtypes

        xp = self._xp
        fp8 = (xp if self._device else ml_dtypes).float8_e4m3fn
        return self._unload(xp.asarray(weights, dtype=fp8).view(xp.uint8))

    def _load(self, data: bytes, dtype: str) -> Any:
        if not self._device:
            return decode(data, dtype)
        torch = self._xp
        stored = {"BF16": torch.bfloat16, "F16": torch.float16, "F32": torch.float32}[dtype]
        return torch.frombuffer(bytearray(data), dtype=stored).to(self._device).float()

    def _unload(self, array: Any) -> Any:
        return array.cpu().numpy() if self._device else array


def dequantize(rows: NDArray[np.uint8], scales: Floats, width: int, layout: Layout) -> Floats:
    """The weights that stored rows stand for."""
    if layout.floating:
        import ml_dtypes

        values = np.arange(256, dtype=np.uint8).view(ml_dtypes.float8_e4m3fn).astype(np.float32)
        weights: Floats = values.take(rows)
    else:
        if layout.bits == 4:
            pairs = rows.astype("<u2")
            rows = ((pairs | pairs << 4) & 0x0F0F).view(np.uint8)
        weights = (rows[:, :width] - 2 ** (layout.bits - 1)).view(np.int8).astype(np.float32)
    groups = weights.reshape(len(scales), -1)
    groups *= scales[:, None]
    return weights


def relative_error(name: str, data: bytes, dtype: str, width: int, layout: Layout) -> float:
    """The norm of what quantizing these rows changes, over their own."""
    rows, scales = Kernel().quantize(name, data, dtype, width, layout)
    before = decode(data, dtype).astype(np.float64)
    change = dequantize(rows, decode(scales, dtype), width, layout).ravel() - before
    # Not np.linalg.norm, which would start BLAS's threads beside the quantizer's own.
    return float(np.sqrt(np.square(change).sum() / (np.square(before).sum() or 1)))


def kernel_for(device: Device) -> Kernel:
    # Importing torch takes longer than quantizing a small model, so look for a driver first.
    if device == "cpu" or (device == "auto" and not Path("/dev/nvidiactl").exists()):
        return Kernel()
    import torch

    if torch.cuda.is_available():
        return Kernel("cuda")
    if device == "cuda":
        raise InputError("torch finds no CUDA device here. Use --device cpu.")
    return Kernel()
