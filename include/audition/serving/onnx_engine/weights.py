"""An artifact's tensors, mapped from disk, in the layouts that ONNX Runtime's operators take."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from audition.checkpoints.families import HEAD, TABLE
from audition.checkpoints.kernel import Kernel
from audition.checkpoints.schemes import W8A16, Layout
from audition.checkpoints.tensors import (
    CHUNK_ELEMENTS,
    FLOATS,
    Floats,
    MappedTensors,
    Tensor,
    decode,
)
from audition.serving.onnx_engine.architecture import BLOCK, Unsupported

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Linear:
    """As MatMulNBits reads it, which is the artifact's own packing, cut into blocks."""

    bits: int
    width: int
    blocks: Bytes  # [outputs, blocks, the bytes of a block]
    scales: Floats  # [outputs, blocks]
    bias: Floats | None

    @classmethod
    def of(
        cls, layout: Layout, width: int, packed: Bytes, scales: Floats, bias: Floats | None = None
    ) -> Self:
        count, size = -(-width // BLOCK), BLOCK * layout.bits // 8
        if padding := count * size - packed.shape[1]:
            packed = np.pad(packed, ((0, 0), (0, padding)))
        scales = scales.reshape(len(packed), -1)
        scales = scales.repeat(count // scales.shape[1], axis=1)
        return cls(layout.bits, width, packed.reshape(-1, count, size), scales, bias)


class Weights:
    def __init__(self, folder: Path, layout: Layout) -> None:
        self._layout = layout
        self._tensors = MappedTensors(folder)
        self._table, self._embeddings = self._map(TABLE)
        self.vocabulary = len(self._embeddings)

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def embed(self, ids: list[int]) -> Floats:
        """Looked up here, so that the table stays on disk in its own type."""
        return decode(self._embeddings[ids].tobytes(), self._table.dtype).reshape(len(ids), -1)

    def floats(self, name: str) -> Floats:
        tensor, data = self._map(name)
        if tensor.dtype not in FLOATS:
            raise Unsupported(f"{name} as {tensor.dtype}")
        return decode(data.tobytes(), tensor.dtype)

    def linear(self, *modules: str) -> Linear:
        """The modules as one, with their outputs in order."""
        width = int(self._map(f"{modules[0]}.weight_shape")[1].view("<i8")[1, 0])
        packed = [self._map(f"{module}.weight_packed")[1] for module in modules]
        scales = np.concatenate([self.floats(f"{module}.weight_scale") for module in modules])
        bias = None
        if any(f"{module}.bias" in self for module in modules):
            bias = np.concatenate([self.floats(f"{module}.bias") for module in modules])
        joined = np.concatenate(packed) if len(packed) > 1 else packed[0]
        return Linear.of(self._layout, width, joined, scales, bias)

    def head(self) -> Linear:
        """Quantized here, since a step's time goes on reading weights. Artifacts keep it whole."""
        name = HEAD if HEAD in self else TABLE
        tensor, data = self._map(name)
        width, kernel = tensor.shape[1], Kernel()
        step = max(1, CHUNK_ELEMENTS // width)
        parts = [
            kernel.quantize(name, data[row : row + step].tobytes(), tensor.dtype, width, W8A16)
            for row in range(0, len(data), step)
        ]
        scales = decode(b"".join(scale for _, scale in parts), tensor.dtype)
        return Linear.of(W8A16, width, np.concatenate([rows for rows, _ in parts]), scales)

    def _map(self, name: str) -> tuple[Tensor, Bytes]:
        """The tensor, and its bytes by row."""
        if name not in self:
            raise Unsupported(f"a model without the tensor {name}")
        return self._tensors[name]
