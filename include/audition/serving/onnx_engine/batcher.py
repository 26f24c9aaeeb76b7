"""Joining the next pieces of several requests, each in a thread of its own, into one pass."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from audition.checkpoints.tensors import Floats
from audition.serving.onnx_engine.context import Piece
from audition.serving.work_clock import WorkClock, current_clock

_PATIENCE_SECONDS = 0.05  # for a request that is slow between steps. It joins a later pass


@dataclass(frozen=True)
class _Job:
    piece: Piece
    clock: WorkClock = field(default_factory=current_clock)
    logits: Future[Floats] = field(default_factory=Future)


class Batcher:
    def __init__(self, run: Callable[[Sequence[Piece]], list[Floats]]) -> None:
        self._run = run
        self._running = threading.Lock()  # one pass already uses every core
        self._changed = threading.Condition()
        self._members = 0
        self._waiting: list[_Job] = []

    def run_alone(self, piece: Piece) -> Floats:
        job = _Job(piece)
        with job.clock.sharing(0), self._running:
            self._run_jobs([job])
        return job.logits.result()

    @contextmanager
    def joined(self) -> Iterator[Callable[[Piece], Floats]]:
        """Meanwhile, each pass waits a moment for this request's next piece."""
        self._count(1)
        try:
            yield self._run_together
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._changed:
            self._members += change
            self._changed.notify_all()

    def _run_together(self, piece: Piece) -> Floats:
        job = _Job(piece)
        with job.clock.sharing(0):
            with self._changed:
                first = not self._waiting
                self._waiting.append(job)
                self._changed.notify_all()
            if first:  # its thread runs the pass for all
                with self._running:
                    self._run_jobs(self._gather())
            return job.logits.result()

    def _gather(self) -> list[_Job]:
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) >= self._members, _PATIENCE_SECONDS)
            jobs, self._waiting = self._waiting, []
            return jobs

    def _run_jobs(self, jobs: list[_Job]) -> None:
        tokens = sum(len(job.piece.tokens) for job in jobs)
        try:
            with ExitStack() as shares:
                for job in jobs:
                    shares.enter_context(job.clock.sharing(len(job.piece.tokens) / tokens))
                results = self._run([job.piece for job in jobs])
        except BaseException as error:  # each request raises it in its own thread
            for job in jobs:
                job.logits.set_exception(error)
        else:
            for job, logits in zip(jobs, results, strict=True):
                job.logits.set_result(logits)
