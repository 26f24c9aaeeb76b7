"""How far a long piece of work has come, and how a job tells whoever follows its output."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum

from pydantic import BaseModel, Field

from audition.system.exit_message import PROGRESS_MARK

log = logging.getLogger(__name__)  # a job turns its debug lines on

_REPORT = "progress "
_REPORT_SECONDS = 2


class Activity(StrEnum):
    QUEUE = "queue"  # counted in places
    DOWNLOAD = "download"  # in the bytes of one file
    QUANTIZE = "quantize"  # in the bytes of the source
    DAMAGE = "damage"  # in layers
    STRESS = "stress"  # in requests
    CONCURRENCY = "concurrency"  # in levels
    M_EVAL = "m_eval"  # in probes
    SAFETY = "safety"  # in provocations


class WorkDone(BaseModel):
    activity: Activity
    done: float = Field(ge=0, allow_inf_nan=False)
    total: float = Field(gt=0, allow_inf_nan=False)
    seconds_left: float | None = Field(None, ge=0, le=1e9, description="At the pace so far.")

    @property
    def may_end_early(self) -> bool:
        """A gate stops as soon as its verdict is clear."""
        return self.activity in (Activity.M_EVAL, Activity.SAFETY)


def _print(work: WorkDone) -> None:
    log.debug("%s%s", _REPORT, work.model_dump_json())


def reported_work(line: str) -> WorkDone | None:
    """From a line of a job's output."""
    if line.startswith(mark := PROGRESS_MARK + _REPORT):
        with suppress(ValueError):
            return WorkDone.model_validate_json(line.removeprefix(mark))
    return None


class Tracker:
    """Reports the start, the end, and every few seconds between. Any thread may call it.

    The pace is measured from the first call, so that loading and fetching do not count in it.
    """

    def __init__(
        self,
        activity: Activity,
        total: float,
        report: Callable[[WorkDone], None] = _print,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._activity, self._total, self._report, self._clock = activity, total, report, clock
        self._lock = threading.RLock()
        self._done = self._reported_at = 0.0
        self._first: tuple[float, float] | None = None  # when, and how much was done by then

    def advance(self, amount: float = 1) -> None:
        with self._lock:
            self.reach(self._done + amount)

    def finish(self) -> None:
        self.reach(self._total)

    def reach(self, done: float) -> None:
        with self._lock:
            if self._done >= self._total:
                return
            now, self._done = self._clock(), min(max(done, self._done), self._total)
            if (
                self._first
                and self._done < self._total
                and now < self._reported_at + _REPORT_SECONDS
            ):
                return
            since, before = self._first = self._first or (now, self._done)
            gained, rest = self._done - before, self._total - self._done
            left = min(round((now - since) / gained * rest, 1), 1e9) if gained else None
            self._reported_at = now
            self._report(
                WorkDone(
                    activity=self._activity, done=self._done, total=self._total, seconds_left=left
                )
            )
