"""The stress check: full-length requests in turn, then optionally at once, and their times."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from audition.errors import AuditionError, ErrorCode, InputError, PlatformError
from audition.responders import Answer, Responder, patient_answer
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.digits import beside
from audition.schemas.record import StressLevel, StressReport
from audition.schemas.spec import GenerationParams
from audition.settings.pipeline import Stress
from audition.system.progress import Activity, Tracker, WorkDone

PERCENTILES = (5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99)

_EXCHANGE = (
    Turn(sender="Tove", message="The ferry leaves when the fog lifts, and not a minute sooner."),
    Turn(sender="User", message="Then we have time. Tell me about the worst crossing you made."),
)
_WORDS_IN_EXCHANGE = sum(len(turn.message.split()) for turn in _EXCHANGE)


def full_length_request(params: GenerationParams, number: int) -> ChatRequest:
    """More input than fits, and the longest reply. No two start alike, so no cache helps."""
    return ChatRequest(
        bot_name="Tove",
        memory=f"For {number + 20} years Tove has been the captain of a ferry across the fjord.",
        prompt="Tove and a passenger wait on the quay.",
        chat_history=_EXCHANGE * (params.max_input_tokens // _WORDS_IN_EXCHANGE + 1),
        min_output_tokens=params.max_output_tokens,
        seed=number,
    )


def _percentiles(seconds: Sequence[float]) -> dict[str, float]:
    import numpy as np

    return {str(p): float(np.percentile(seconds, p)) for p in PERCENTILES if seconds}


def summarize(seconds: Sequence[float], failures: int) -> StressReport:
    import numpy as np

    return StressReport(
        seconds=list(seconds),
        requests=len(seconds) + failures,
        failures=failures,
        percentiles=_percentiles(seconds),
        mean=float(np.mean(seconds)) if seconds else None,
    )


def run_stress(
    responder: Responder,
    params: GenerationParams,
    limits: Stress,
    progress: Callable[[str], None],
    *,
    extra_seconds: float = 0,
    before_request: Callable[[], object] = lambda: None,
    on_work: Callable[[WorkDone], None] = lambda _: None,
) -> tuple[StressReport, AuditionError | None]:
    """The report, and why it does not pass, if it does not. Time in a queue is not counted.

    `extra_seconds` is allowed on top of the limit, for long replies. What `before_request` raises
    ends the check. With `limits.concurrency`, several threads call that. One calls `progress`.
    """
    limits = limits.model_copy(
        update={"max_median_seconds": limits.max_median_seconds + extra_seconds}
    )

    def send(number: int) -> Answer:
        before_request()
        return responder.answer(full_length_request(params, number))

    seconds: list[float] = []
    failures = 0
    tracker = Tracker(Activity.STRESS, limits.requests, on_work)
    for number in range(1, limits.requests + 1):
        tracker.reach(number - 1)
        before_request()
        try:
            answer = patient_answer(responder, full_length_request(params, number))
        except PlatformError as error:
            if error.code == ErrorCode.BUSY:  # nothing was measured, and nothing failed
                raise
            failures += 1
            progress(f"request {number} of {limits.requests} failed: {error}")
            if failures > limits.max_failures or failures == limits.requests:
                cause = PlatformError(
                    f"{failures} of {number} stress requests failed. {error}",
                    code=error.code,
                    subject=error.subject,
                )
                return summarize(seconds, failures), cause
        else:
            seconds.append(answer.work_seconds)
            said = answer.prediction.model_output[:200]
            sample = f". Made to write on past its turn, it said: {said!r}" if number == 1 else ""
            progress(f"request {number} of {limits.requests} took {seconds[-1]:.2f} s{sample}")
    tracker.finish()
    report = summarize(seconds, failures)
    if (median := report.percentiles["50"]) > limits.max_median_seconds:
        took = beside(median, limits.max_median_seconds, places=1)
        return report, InputError(
            f"The median reply took {took} s, over the limit of "
            f"{limits.max_median_seconds:g} s. Lower best_of or max_input_tokens, "
            "or submit a smaller model."
        )
    if limits.concurrency:
        report.levels = _sweep(send, limits, progress, on_work)
        best = max(
            (level.concurrency for level in report.levels if level.within_limit), default=None
        )
        report.max_concurrency = best
        progress(f"the highest concurrency within the limits is {best or 'none of those measured'}")
    return report, None


def _sweep(
    send: Callable[[int], Answer],
    limits: Stress,
    progress: Callable[[str], None],
    on_work: Callable[[WorkDone], None],
) -> list[StressLevel]:
    """What several callers at once would see. So these times include the queue, and never gate."""
    deadline = time.perf_counter() + limits.concurrency_seconds
    levels: list[StressLevel] = []
    first = limits.requests + 1
    tracker = Tracker(Activity.CONCURRENCY, len(set(limits.concurrency)), on_work)
    for callers in sorted(set(limits.concurrency)):
        tracker.reach(len(levels))
        numbers = range(first, first + callers * limits.requests)
        first = numbers.stop
        start = time.perf_counter()
        outcomes = _ask_at_once(send, numbers, callers, deadline)
        elapsed = time.perf_counter() - start
        if len(outcomes) < len(numbers):  # part of a level would flatter it
            progress(f"concurrency {callers} and above skipped: stress.concurrency_seconds ran out")
            break
        seconds = [each for each in outcomes if isinstance(each, float)]
        errors = [each for each in outcomes if isinstance(each, AuditionError)]
        percentiles = _percentiles(seconds)
        level = StressLevel(
            concurrency=callers,
            requests=len(outcomes),
            failures=len(errors),
            replies_per_second=len(seconds) / elapsed,
            percentiles=percentiles,
            within_limit=len(errors) <= limits.max_failures
            and percentiles.get("50", math.inf) <= limits.max_median_seconds,
        )
        levels.append(level)
        progress(_describe(level) + (f". {errors[0]}" if errors else ""))
    return levels


def _ask_at_once(
    send: Callable[[int], Answer], numbers: range, callers: int, deadline: float
) -> list[float | AuditionError]:
    """The seconds or the error of each request that started before the deadline."""
    outcomes: list[float | AuditionError] = []
    stopped = threading.Event()

    # Each has its own share. From a common one, a caller that a full queue turns away at once
    # would use up the others' requests.
    def call(share: range) -> None:
        for number in share:
            if (start := time.perf_counter()) > deadline or stopped.is_set():
                return
            try:
                send(number)
            except AuditionError as error:
                outcomes.append(error)
            else:
                outcomes.append(time.perf_counter() - start)

    with ThreadPoolExecutor(callers) as pool:
        try:
            for caller in as_completed(
                pool.submit(call, numbers[n::callers]) for n in range(callers)
            ):
                caller.result()
        finally:
            stopped.set()  # the submission was cancelled, or the task is being ended
    return outcomes


def _describe(level: StressLevel) -> str:
    times = [f"p{p} {s:.2f} s" for p, s in level.percentiles.items() if p in ("50", "95", "99")]
    failed = f"{level.failures} of {level.requests} failed"
    figures = ", ".join([f"{level.replies_per_second:.2f} replies a second", *times, failed])
    return f"at concurrency {level.concurrency}: {figures}"
