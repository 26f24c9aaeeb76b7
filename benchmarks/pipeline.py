"""What Airflow adds between `audition submit` and `deployed`, with the stack already up."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from audition.registry import open_registry, submissions
from audition.registry.records import record_of
from audition.schemas.record import Record
from audition.schemas.status import Status
from audition.settings import load_settings
from benchmarks.measuring import AUDITION, ROUNDS, heading, row, run, smollm2, verdict

TARGET = 15
_IN_TURN = ("preflight", "template", "deploy", "stress_check", "mark_deployed")


def submit(source: Path) -> tuple[float, float]:
    """The seconds until it is deployed, and those inside the critical path's stages."""
    settings = load_settings()
    registry, start = open_registry(settings), time.time()
    command = [str(AUDITION), "submit", str(source), "--no-wait", "--json"]
    name = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))["submission_id"]
    while True:
        time.sleep(0.5)
        with registry.read() as session:
            submission = submissions.get(session, name)
            if submission.status is not Status.PENDING:
                time.sleep(0.5)  # for the stage to record its end
                break
    with registry.read() as session:
        record: Record = record_of(session, submissions.get(session, name), settings.arena)
    assert record.status is Status.DEPLOYED, record.reason
    spans = {s.name: (s.start.timestamp(), s.seconds or 0) for s in record.stages}
    assert all(stage.attempts == 1 for stage in record.stages)

    # The sensor's work ends when the service answers. The time that it takes to notice is not work.
    (address,) = settings.home.glob("services/*/*/address")
    waited = max(0.0, address.stat().st_mtime - spans["wait_ready"][0])
    _, build = max(spans["quantize"], spans["tensorize"], key=sum)  # whichever ended last
    inside = sum(spans[stage][1] for stage in _IN_TURN) + build + waited
    run(AUDITION, "teardown", name)  # with its artifacts, so that the next builds them again
    return sum(spans["mark_deployed"]) - start, inside


def main() -> None:
    source = smollm2("135M")
    with tempfile.TemporaryDirectory() as home:
        os.environ["AUDITION_HOME"] = home
        try:
            run(AUDITION, "up")
            runs = [submit(source) for _ in range(ROUNDS)]
        finally:
            run(AUDITION, "down")
    overhead = median(wall - inside for wall, inside in runs)
    heading("SmolLM2", "Submit to deployed, s", "In stages, s", "Overhead, s", "Target", "Met")
    times = (*map(median, zip(*runs, strict=True)), overhead)
    row("135M", *(f"{value:.1f}" for value in times), *verdict(f"{TARGET} s", overhead <= TARGET))


if __name__ == "__main__":
    main()
