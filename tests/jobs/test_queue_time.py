from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import pytest

from audition.jobs import queue_time
from audition.schemas.chat import ChatRequest


@pytest.mark.parametrize(("each_worked", "behind_others"), [(25, 0), (5, 80)])
def test_time_behind_its_own_requests_is_not_reported(
    monkeypatch, capsys, each_worked, behind_others
):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(queue_time, "time", clock)
    all_asked = Barrier(4, lambda: setattr(clock, "monotonic", lambda: 100))

    def answer(chat, on_text):
        all_asked.wait(60)
        return SimpleNamespace(
            work_seconds=each_worked, prediction=SimpleNamespace(model_output="")
        )

    timer = queue_time.QueueTimer(SimpleNamespace(answer=answer))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(timer.ask, [ChatRequest()] * 4))
    lines = capsys.readouterr().out.splitlines()
    assert queue_time.reported_seconds(lines[-1]) == behind_others
