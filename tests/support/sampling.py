"""Running a seeded sample of a suite's longest tests."""

import os
import random

import pytest


def _one_of(count, suite):
    size = int(os.environ.get(f"AUDITION_TEST_{suite}_SAMPLE") or count)
    seed = int(os.environ.get(f"AUDITION_TEST_{suite}_SEED") or 0)
    chosen = random.Random(seed).sample(range(count), size)
    return lambda number: pytest.mark.skipif(number not in chosen, reason="not sampled")


long_on_cluster = _one_of(4, "CLUSTER")
long_on_stack = _one_of(6, "STACK")
