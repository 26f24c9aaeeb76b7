"""One request's keys and values. Its prompt and all its samples lie in one sequence of slots."""

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray
from onnxruntime import OrtValue

from audition.checkpoints.decoder_config import DecoderConfig
from audition.checkpoints.tensors import Floats

_PROMPT = -1  # the owner of the tokens that every sample sees
_HIDDEN = np.float32(-1e30)


def allocate(shape: tuple[int, ...]) -> Floats:
    """Straight from the system, and back to it once dropped. malloc would keep it, past the cap."""
    pages = mmap.mmap(-1, 4 * prod(shape), flags=mmap.MAP_PRIVATE)
    return np.frombuffer(pages, np.float32).reshape(shape)


@dataclass(frozen=True)
class Piece:
    """Tokens that are appended to a context in one pass."""

    context: "Context"
    tokens: Sequence[int]
    wanted: int  # the logits after so many of the last
    positions: NDArray[np.int64]
    bias: Floats  # [tokens, slots]: hides the other samples


class Context:
    def __init__(self, config: DecoderConfig, slots: int, known: Sequence[Floats] = ()) -> None:
        """`known` is the KV of the prompt's first tokens, in blocks."""
        self.kv = allocate((2 * config.layers, config.kv_heads, slots, config.head_size))
        self.used = sum(block.shape[2] for block in known)
        if known:
            np.concatenate(known, axis=2, out=self.kv[:, :, : self.used])
        self.caches = [OrtValue.ortvalue_from_numpy(cache[None]) for cache in self.kv]
        # The operator wants a row for every slot, although positions stay lower.
        self.cos, self.sin = config.rotations(slots)
        self._window = config.window
        self._owners = np.full(slots, _PROMPT)
        self._positions = np.arange(slots, dtype=np.int64)

    def read(self, prompt: Sequence[int], chunk: int, wanted: int = 1) -> Iterator[Piece]:
        """What is not known of the prompt. Each piece must be run before the next is taken."""
        for start in range(self.used, len(prompt), chunk):
            tokens = prompt[start : start + chunk]
            unwanted = max(0, len(prompt) - wanted - start)
            yield self._append(tokens, max(0, len(tokens) - unwanted))

    def branch(self, newest: dict[int, int], position: int) -> Piece:
        """One more token for each of these samples."""
        slots = slice(self.used, self.used + len(newest))
        self._owners[slots], self._positions[slots] = list(newest), position
        return self._append(list(newest.values()), len(newest))

    def slots_of(self, sample: int) -> NDArray[np.intp]:
        """The prompt's, and then its own."""
        return np.flatnonzero(np.isin(self._owners[: self.used], (_PROMPT, sample)))

    def drop_samples(self) -> None:
        self.used = len(self.slots_of(_PROMPT))

    def close(self) -> None:
        """Free the memory now: an exception's traceback may keep this object for long."""
        del self.caches, self.kv

    def _append(self, tokens: Sequence[int], wanted: int) -> Piece:
        start, self.used = self.used, self.used + len(tokens)
        owners, positions = self._owners[: self.used], self._positions[: self.used]
        # The operator adds the causal mask itself.
        visible = (owners == _PROMPT) | (owners == owners[start:, None])
        if self._window:  # its own window counts slots, not positions
            visible &= positions > positions[start:, None] - self._window
        bias = np.where(visible, np.float32(0), _HIDDEN)
        return Piece(self, tokens, wanted, positions[start:], bias)
