from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from audition.serving.onnx_engine import batcher
from audition.serving.onnx_engine.batcher import Batcher
from audition.serving.work_clock import WorkClock


def piece(tokens):
    return SimpleNamespace(tokens=[0] * tokens)


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(batcher, "_PATIENCE_SECONDS", 60)


def test_each_request_is_charged_its_share_of_a_pass(patient):
    now = [0]

    def run(pieces):
        now[0] += 100
        return [len(each.tokens) for each in pieces]

    shared, clocks = Batcher(run), [WorkClock(lambda: now[0]) for _ in range(2)]
    with shared.joined() as first, shared.joined() as second, ThreadPoolExecutor() as pool:
        small = pool.submit(clocks[0].run, lambda: first(piece(1)))
        assert (clocks[1].run(lambda: second(piece(3))), small.result()) == (3, 1)
    assert [clock.seconds for clock in clocks] == [25, 75]


def test_a_failed_pass_fails_its_requests_and_no_later_one(patient):
    shared = Batcher(lambda pieces: [1 / len(each.tokens) for each in pieces])
    with shared.joined() as first, shared.joined() as second, ThreadPoolExecutor() as pool:
        for request in [pool.submit(first, piece(0)), pool.submit(second, piece(1))]:
            assert isinstance(request.exception(), ZeroDivisionError)
    assert shared.run_alone(piece(2)) == 0.5


def test_a_request_that_stalls_between_steps_does_not_stop_the_others():
    shared = Batcher(lambda pieces: [len(pieces)])
    with shared.joined(), shared.joined() as run:
        assert run(piece(1)) == 1
