"""Keeping what a model's loading frees from staying in the process."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from audition import MODEL_ENVIRONMENT

_M_MMAP_THRESHOLD = -3  # of malloc.h
_LARGE_BYTES = 2**21


@contextmanager
def mapping_large_blocks() -> Iterator[None]:
    """Meanwhile, glibc maps each large block by itself, and so returns it once it is freed.

    On its heap, the copies that loading makes left 40% more resident than the weights themselves.
    """
    _set_threshold(_LARGE_BYTES)
    try:
        yield
    finally:
        _set_threshold(int(MODEL_ENVIRONMENT["MALLOC_MMAP_THRESHOLD_"]))


def _set_threshold(size: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, size)
