import threading

import pytest

from audition.errors import PlatformError
from audition.gates import asking
from audition.gates.asking import AT_ONCE, SideBySide
from audition.schemas.chat import ChatRequest

REQUESTS = [ChatRequest(seed=number) for number in range(10 * AT_ONCE)]


def test_a_few_are_asked_at_once_and_replies_keep_their_order_when_they_end_in_reverse():
    together, lock, running, most = threading.Barrier(AT_ONCE), threading.Lock(), set(), []
    ended = [threading.Event() for _ in REQUESTS]

    def ask(request):
        with lock:
            running.add(request.seed)
            most.append(len(running))
        together.wait(30)
        if (request.seed + 1) % AT_ONCE:
            assert ended[request.seed + 1].wait(30)
        running.remove(request.seed)
        ended[request.seed].set()
        return str(request.seed)

    with SideBySide(ask, REQUESTS, "probes", print) as model:
        assert list(model.replies(len(REQUESTS))) == [str(each.seed) for each in REQUESTS]
    assert max(most) == AT_ONCE


def test_what_was_sent_ahead_is_asked_once_and_fails_only_when_it_is_needed():
    asked, failed = [], threading.Event()

    def ask(request):
        asked.append(request.seed)
        if request.seed == 5:
            failed.set()
            raise PlatformError("The service did not answer.")
        return str(request.seed)

    with SideBySide(ask, REQUESTS, "probes", print) as model:
        assert list(model.replies(3, ahead=3)) == ["0", "1", "2"]
        assert failed.wait(30)
        assert list(model.replies(5)) == ["3", "4"]
        with pytest.raises(PlatformError):
            list(model.replies(6))
    assert sorted(asked) == list(range(6))


def test_progress_comes_every_ten_seconds_with_the_time_left(monkeypatch):
    clock, lines = [0], []
    monkeypatch.setattr(asking.time, "monotonic", lambda: clock[0])
    with SideBySide(lambda _: "", REQUESTS[:30], "probes", lines.append) as model:
        for _ in model.replies(9):
            clock[0] += 4
        model.report("a score")
        model.report("the last score", goes_on=False)
    assert lines == [
        "3 of 9 probes answered in this round, with about 24 s left",
        "6 of 9 probes answered in this round, with about 12 s left",
        "a score; at most about 84 s left",
        "the last score",
    ]
