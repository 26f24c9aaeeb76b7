import signal
import time
from contextlib import suppress

import pytest

from audition.system.time_limit import TimeIsUp, time_limit


def test_it_interrupts_work_that_swallows_errors():
    with pytest.raises(TimeIsUp, match=r"0\.01 s"), time_limit(0.01), suppress(Exception):
        time.sleep(60)


def test_it_ends_with_its_block():
    with time_limit(60):
        assert signal.getitimer(signal.ITIMER_REAL)[0]
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
