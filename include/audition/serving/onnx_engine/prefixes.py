"""The keys and values of recent text: a chat's next prompt starts with its last, and the reply."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from audition.checkpoints.tensors import Floats
from audition.serving.onnx_engine.context import allocate

BLOCK_TOKENS = 8


def block_names(tokens: Sequence[int], kind: str = "") -> list[bytes]:
    """For each whole block, a digest of it and of all before it, on which its KV also depends.

    Blocks of one kind are never found for another.
    """
    digest, names = hashlib.sha256(kind.encode()), []
    for end in range(BLOCK_TOKENS, len(tokens) + 1, BLOCK_TOKENS):
        digest.update(str(list(tokens[end - BLOCK_TOKENS : end])).encode())
        names.append(digest.digest())
    return names


class Prefixes:
    """In blocks, so that a turn copies only what it added, and chats share their persona's."""

    def __init__(self) -> None:
        self._blocks: OrderedDict[bytes, Floats] = OrderedDict()  # the longest unused first
        self._room = 0

    def limit(self, tokens: int) -> None:
        self._room = tokens // BLOCK_TOKENS
        while len(self._blocks) > self._room:
            self._blocks.popitem(last=False)

    def known(self, names: Sequence[bytes]) -> list[Floats]:
        """The KV of as much of the beginning as is kept. Tokens are axis 2."""
        found = list(takewhile(self._blocks.__contains__, names))
        for name in reversed(found):
            self._blocks.move_to_end(name)
        return [self._blocks[name] for name in found]

    def keep(self, names: Sequence[bytes], kv: Floats, slots: NDArray[np.intp]) -> None:
        """`slots` says where in `kv` each token is."""
        names = names[: self._room]
        self.known(names)  # so that none of them is dropped for the others
        # Backwards, so that a text's end goes before its beginning, without which it is useless.
        for number, name in reversed(list(enumerate(names))):
            if name not in self._blocks:
                if len(self._blocks) == self._room:
                    self._blocks.popitem(last=False)
                block = kv[:, :, slots[number * BLOCK_TOKENS :][:BLOCK_TOKENS]]
                self._blocks[name] = allocate(block.shape)
                self._blocks[name][:] = block
            self._blocks.move_to_end(name)
