from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from audition.serving.onnx_engine.engine import read_config
from audition.serving.onnx_engine.kv_cache import KvCache
from audition.serving.onnx_engine.prefixes import BLOCK_TOKENS, block_names
from audition.settings.pipeline import Serving
from tests.support.servers import eventually


@pytest.fixture
def cache(zoo):
    return KvCache(read_config(zoo / "model-artifact"), Serving(kv_cache_mb=1))


def test_requests_wait_for_room_in_the_order_that_they_came(cache):
    served = []

    def request(slots):
        with cache.open(slots, []):
            served.append(slots)

    with ThreadPoolExecutor() as pool, cache.open(cache.slots - 10, []):
        for waiting, slots in enumerate((cache.slots, 5), start=1):
            pool.submit(request, slots)
            eventually(lambda waiting=waiting: len(cache._line) == waiting)
        assert served == []
    assert served == [cache.slots, 5]


def test_what_is_kept_gives_way_to_a_request(cache):
    names = block_names(range(10 * BLOCK_TOKENS))
    with cache.open(100, names) as context:
        cache.keep(names, context, np.arange(100))
    with cache.open(100, names) as context:
        assert context.used == 10 * BLOCK_TOKENS
    with pytest.raises(ZeroDivisionError), cache.open(cache.slots - 3 * BLOCK_TOKENS, []):
        raise ZeroDivisionError  # which still gives the room back
    with cache.open(cache.slots, names) as context:
        assert context.used == 3 * BLOCK_TOKENS
