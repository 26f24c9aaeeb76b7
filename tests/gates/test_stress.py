import json
import threading
from itertools import count
from types import SimpleNamespace

import pytest

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import ErrorCode, Fault, PlatformError, Superseded
from audition.gates.stress import full_length_request, run_stress, summarize
from audition.prompts.rendering import render
from audition.responders import Answer, build_responder
from audition.responders.hosted import HostedData
from audition.schemas.formatter import Formatter
from audition.schemas.spec import GenerationParams
from audition.serving.config import PredictorConfig
from audition.serving.onnx_engine.engine import OnnxEngine
from audition.settings.pipeline import Deadlines, Stress
from tests.support.arena import prediction
from tests.support.in_process import InProcessDeployer


def answering(ask, work_seconds=0.1, queue_seconds=0):
    """A responder whose replies are `ask`'s."""
    times = {"work_seconds": work_seconds, "queue_seconds": queue_seconds}
    return SimpleNamespace(
        answer=lambda chat, on_text=None: Answer(prediction=prediction(ask(chat)), **times)
    )


def stress(outcomes, **limits):
    outcomes = iter(outcomes)

    def ask(_):
        if not next(outcomes):
            raise PlatformError("No answer.")
        return "a reply"

    return run_stress(answering(ask), GenerationParams(), Stress(**limits), print)


def test_the_originals_reports_reproduce_exactly(test_data):
    reports = json.loads((test_data / "stress-reports.json").read_text())
    assert len(reports) == 5
    for original in reports:
        ours = summarize(original["seconds"], failures=0)
        assert (ours.percentiles, ours.mean) == (original["percentiles"], original["mean"])


def test_percentiles_interpolate():
    report = summarize([4, 1, 2], failures=1)
    assert (report.requests, report.percentiles["50"], report.percentiles["90"]) == (4, 2, 3.6)


@pytest.mark.parametrize("limit", [256, 4096])
def test_requests_fill_the_input_and_the_output(zoo, limit):
    tokens = ChatTokenizer(FolderSource(zoo / "llama"))
    request = full_length_request(GenerationParams(max_input_tokens=limit), 1)
    assert tokens.count(render(request, Formatter(), tokens, limit)) > limit - 10
    assert request.min_output_tokens == 64


def test_failures_pass_up_to_their_limit():
    report, problem = stress([1, 0, 1, 1, 1], max_failures=1)
    assert (report.requests, report.failures, problem) == (5, 1, None)
    report, problem = stress([1, 0, 0], max_failures=1)
    assert (report.requests, problem.fault) == (3, Fault.PLATFORM)
    assert stress([0] * 5, max_failures=9)[1] is not None


def test_a_slow_model_is_the_submitters_to_mend():
    _, problem = stress([1] * 5, max_median_seconds=1e-9)
    assert problem.fault is Fault.SUBMITTER
    assert "Lower best_of" in str(problem)


def test_time_in_a_queue_and_a_full_queue_do_not_count():
    refusals = [PlatformError(code=ErrorCode.BUSY)] * 2

    def ask(_):
        if refusals:
            raise refusals.pop()
        return "a reply"

    responder = answering(ask, work_seconds=3, queue_seconds=999)
    report, problem = run_stress(responder, GenerationParams(), Stress(), print)
    assert (report.seconds, report.failures, problem) == ([3] * 5, 0, None)


@pytest.mark.parametrize(("seconds", "passes"), [(299, True), (301, False)])
def test_long_replies_have_as_long_as_in_a_battle(seconds, passes):
    responder, extra = answering(lambda _: "a reply", seconds), Deadlines().extra_seconds(1024)
    _, problem = run_stress(responder, GenerationParams(), Stress(), print, extra_seconds=extra)
    assert (problem is None) == passes


def test_there_is_no_sweep_unless_asked_for_or_after_a_failed_check():
    for report, _ in (stress([1] * 5), stress([1] * 5, concurrency=[2], max_median_seconds=1e-9)):
        assert (report.levels, report.max_concurrency) == ([], None)


def test_a_real_predictors_full_queue_is_a_finding_and_no_fault(zoo, monkeypatch):
    params = GenerationParams(max_input_tokens=256, max_output_tokens=4, best_of=1)
    config = PredictorConfig(
        model=str(zoo / "model-artifact"),
        generation_params=params,
        serving={"queue": 1, "batch": 1},
    )
    # At the last level, replies are held until the two callers who have no place are turned away.
    turned_away, generate = threading.Semaphore(0), OnnxEngine.generate

    def held(engine, prompt, params, seed, *rest):
        if seed > 4:
            assert turned_away.acquire(timeout=60)
        return generate(engine, prompt, params, seed, *rest)

    def ask(chat):
        seeds.append(chat.seed)
        try:
            return responder.answer(chat).prediction.model_output
        except PlatformError:
            refusals.append(chat.seed)
            if len(refusals) == 2:
                turned_away.release(2)
            raise

    deployer, seeds, refusals, log = InProcessDeployer(), [], [], []
    deployer.create({"generation": 1, "predictor": config.model_dump()})
    monkeypatch.setattr(OnnxEngine, "generate", held)
    url, limits = deployer.watch("model").url, Stress(requests=1, concurrency=[4, 1, 2, 2])
    data = HostedData(url=url, variant=config.variant)
    responder = build_responder(data, "id", Deadlines())
    try:
        report, problem = run_stress(answering(ask), params, limits, log.append)
    finally:
        deployer.delete("model", 1)
    assert (problem, report.requests, report.failures, report.max_concurrency) == (None, 1, 0, 2)
    counts = [(level.concurrency, level.requests, level.failures) for level in report.levels]
    assert counts == [(1, 1, 0), (2, 2, 0), (4, 4, 2)]
    assert sorted(seeds) == list(range(1, 9))
    assert "2 of 4 failed. The service's queue is full" in log[-2]


@pytest.fixture
def slow_model(monkeypatch):
    """On a clock that it alone moves: 2 s for each of its first six replies, then 100 s."""
    clock, asked = SimpleNamespace(now=0.0), count(1)
    clock.perf_counter = lambda: clock.now
    monkeypatch.setattr("audition.gates.stress.time", clock)

    def ask(_):
        clock.now += 2 if next(asked) <= 6 else 100
        return "a reply"

    return answering(ask)


def test_a_level_over_the_latency_limit_is_reported_and_does_not_gate(slow_model):
    limits = Stress(requests=3, concurrency=[1, 2])
    report, problem = run_stress(slow_model, GenerationParams(), limits, print)
    one, two = report.levels
    assert (one.replies_per_second, one.percentiles["99"], one.within_limit) == (0.5, 2, True)
    assert (two.requests, two.failures, two.within_limit) == (6, 0, False)
    assert (report.max_concurrency, problem) == (1, None)


def test_the_sweep_stops_when_its_time_is_up(slow_model):
    limits, log = Stress(requests=3, concurrency=[1, 2, 4], concurrency_seconds=50), []
    report, problem = run_stress(slow_model, GenerationParams(), limits, log.append)
    assert ([level.concurrency for level in report.levels], problem) == ([1], None)
    assert "concurrency 2 and above skipped" in log[-2]


def test_a_cancelled_submission_ends_the_sweep():
    def ask(chat):
        if chat.seed > 5:
            raise Superseded
        return "a reply"

    with pytest.raises(Superseded):
        run_stress(answering(ask), GenerationParams(), Stress(concurrency=[3]), print)
