"""A gate's time behind other callers of its service, which its deadline does not count."""

import re
import threading
import time

from audition.responders import Responder, patient_answer
from audition.schemas.chat import ChatRequest

_REPORT = "seconds behind the service's other callers so far: "
_STEP_SECONDS = 5


class QueueTimer:
    """Asks a responder, and prints the time in which it had requests and worked on none of them."""

    def __init__(self, responder: Responder) -> None:
        self._responder, self._lock = responder, threading.Lock()
        self._open, self._since, self._queued, self._reported = 0, 0.0, 0.0, 0.0

    def ask(self, chat: ChatRequest) -> str:
        self._count(opened=1)
        answer = patient_answer(self._responder, chat)
        self._count(opened=-1, worked=answer.work_seconds)
        return answer.prediction.model_output

    def _count(self, opened: int, worked: float = 0) -> None:
        with self._lock:
            now = time.monotonic()
            self._queued += (now - self._since if self._open else 0) - worked
            self._open, self._since = self._open + opened, now
            # It falls again when a reply that was being worked on is in.
            if worked and abs(self._queued - self._reported) >= _STEP_SECONDS:
                self._reported = self._queued
                print(f"{_REPORT}{max(self._queued, 0):.0f}", flush=True)


def reported_seconds(line: str) -> int | None:
    """From a line of a job's output. The latest counts."""
    found = re.match(rf"{_REPORT}(\d{{1,6}})\b", line)
    return int(found[1]) if found else None
