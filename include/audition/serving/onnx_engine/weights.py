"""An artifact's tensors, which are mapped from disk for as long as they are in use."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from audition.checkpoints.decoder_config import Unsupported
from audition.checkpoints.families import HEAD, TABLE
from audition.checkpoints.kernel import dequantize
from audition.checkpoints.schemes import Layout
from audition.checkpoints.tensors import FLOATS, Floats, MappedTensors, Tensor, decode

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Linear:
    data: Bytes  # a row for each output
    width: int
    stored_as: Layout | str  # or the type of its floats
    scales: Floats = field(default_factory=lambda: np.empty(0, np.float32))  # [outputs, groups]
    bias: Floats | None = None

    @property
    def outputs(self) -> int:
        return len(self.data)

    @property
    def bits(self) -> int | None:
        return self.stored_as.bits if isinstance(self.stored_as, Layout) else None

    def rows(self, which: slice | list[int]) -> Floats:
        if isinstance(self.stored_as, str):
            return decode(self.data[which].tobytes(), self.stored_as).reshape(-1, self.width)
        return dequantize(self.data[which], self.scales[which].ravel(), self.width, self.stored_as)


class Weights:
    def __init__(self, folder: Path, layout: Layout) -> None:
        self._layout = layout
        self._tensors = MappedTensors(folder)

    def floats(self, name: str) -> Floats:
        tensor, data = self._map_floats(name)
        return decode(data.tobytes(), tensor.dtype)

    def linear(self, module: str) -> Linear:
        width = int(self._map(f"{module}.weight_shape")[1].view("<i8")[1, 0])
        packed = self._map(f"{module}.weight_packed")[1]
        scales = self.floats(f"{module}.weight_scale").reshape(len(packed), -1)
        bias = self.floats(f"{module}.bias") if f"{module}.bias" in self._tensors else None
        return Linear(packed, width, self._layout, scales, bias)

    def table(self, name: str = TABLE) -> Linear:
        tensor, data = self._map_floats(name)
        return Linear(data, tensor.shape[1], tensor.dtype)

    def head(self) -> Linear:
        return self.table(HEAD if HEAD in self._tensors else TABLE)

    def _map_floats(self, name: str) -> tuple[Tensor, Bytes]:
        tensor, data = self._map(name)
        if tensor.dtype not in FLOATS:
            raise Unsupported(f"{name} as {tensor.dtype}")
        return tensor, data

    def _map(self, name: str) -> tuple[Tensor, Bytes]:
        """The tensor, and its bytes by row."""
        if name not in self._tensors:
            raise Unsupported(f"a model without the tensor {name}")
        return self._tensors[name]
