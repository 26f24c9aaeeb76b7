"""The cap on keys and values: those of requests at work come first, and kept ones get the rest."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
from numpy.typing import NDArray

from audition.checkpoints.decoder_config import DecoderConfig
from audition.serving.onnx_engine.context import Context
from audition.serving.onnx_engine.prefixes import Prefixes
from audition.serving.work_clock import current_clock
from audition.settings.pipeline import Serving


class KvCache:
    def __init__(self, config: DecoderConfig, serving: Serving) -> None:
        self._config = config
        self.slots = serving.kv_cache_mb * 10**6 // config.kv_bytes  # a slot holds a token
        self._most_kept = serving.prefix_cache_mb * 10**6 // config.kv_bytes
        self._free = self.slots
        self._prefixes = Prefixes()
        self._changed = threading.Condition()
        self._line: deque[object] = deque()  # in order, or small requests could starve a large one

    @contextmanager
    def open(self, slots: int, prefix: Sequence[bytes], multiple: int = 1) -> Iterator[Context]:
        """Wait for room. The context begins with the kept blocks of `prefix`, in such multiples."""
        with current_clock().sharing(0), self._changed:
            self._line.append(place := object())
            self._changed.wait_for(lambda: self._line[0] is place and slots <= self._free)
            self._line.popleft()
            known = self._prefixes.known(prefix)
            del known[len(known) // multiple * multiple :]
            self._take(slots)
        try:
            with closing(Context(self._config, slots, known)) as context:
                known.clear()  # some may have been dropped to make this room
                yield context
        finally:
            self._take(-slots)

    def keep(self, names: Sequence[bytes], context: Context, slots: NDArray[np.intp]) -> None:
        with self._changed:
            self._prefixes.keep(names, context.kv, slots)

    def _take(self, slots: int) -> None:
        with self._changed:
            self._free -= slots
            self._prefixes.limit(min(self._free, self._most_kept))
            self._changed.notify_all()
