"""The worker's side of a heavy stage: queue for room, run the job, and check what comes back."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from sqlalchemy.orm import Session

from audition.errors import PlatformError
from audition.pipeline.messages import JOB_FILE, MAX_MESSAGE_BYTES, RESULT_FILE, Job
from audition.pipeline.platform import Platform
from audition.pipeline.runner import Launch
from audition.pipeline.stage import Run
from audition.registry import capacity
from audition.registry.database import RegistryDown
from audition.registry.tables import ArtifactKind
from audition.schemas.record import ModelFacts
from audition.system.exit_message import PROGRESS_MARK

Result = TypeVar("Result", bound=BaseModel)

_PULSE_SECONDS = 1.0
_MAX_PROGRESS_LINES = 500
_OUTAGE_SECONDS = capacity.LEASE.total_seconds() / 2


def jobs_prefix(submission_id: str) -> str:
    return f"jobs/{submission_id}/"


def room_for_job(run: Run, name: str | None = None) -> str | None:
    """A job is named, and sized, by its stage unless it has a `name` of its own."""
    with run.editing() as (session, _):
        position = _request(run, session, name or run.stage.name)
    return f"room to run (place {position} in the queue)" if position else None


def _request(run: Run, session: Session, name: str) -> int:
    platform = run.platform
    share = platform.sizing.job(name)
    capacity.shrink(session, run.holder, share)  # the stage's last job may have needed a GPU
    return capacity.request(
        session, platform.sizing.budget, run.holder, run.submission_id, share, for_service=False
    ).position


@dataclass(frozen=True)
class Patron:
    """Whom a job runs for."""

    platform: Platform
    owner: str  # a submission's id, or `capacity.ARENA`
    stage: str
    pulse: Callable[[], object]  # renews the job's leases, and raises to stop it
    say: Callable[[str], None] = lambda _: None


def run_job(
    run: Run,
    job: Job,
    result: type[Result],
    deadline: float,
    *,
    name: str | None = None,
    source: ModelFacts | None = None,
    environment: Mapping[str, str] | None = None,
    renew: Callable[[Session], None] = lambda _: None,
) -> Result:
    name = name or run.stage.name

    def pulse() -> None:
        with run.editing() as (session, _):
            _request(run, session, name)
            renew(session)

    pulse()
    patron = Patron(run.platform, run.submission_id, name, pulse, run.log)
    return run_job_for(patron, job, result, deadline, source, environment)


def run_job_for(
    patron: Patron,
    job: Job,
    result: type[Result],
    deadline: float,
    source: ModelFacts | None = None,
    environment: Mapping[str, str] | None = None,
) -> Result:
    store = patron.platform.stores[ArtifactKind.MODEL]
    prefix = f"{jobs_prefix(patron.owner)}{secrets.token_hex(8)}/"
    launch = Launch(patron.owner, patron.stage, (store.uri(), prefix), source, environment or {})
    lines_left = _MAX_PROGRESS_LINES

    def on_line(line: str) -> None:
        # The job's own lines are for the submitter. Libraries' chatter stays in the task's log.
        nonlocal lines_left
        if line.startswith(PROGRESS_MARK) and lines_left:
            lines_left -= 1
            with suppress(RegistryDown):
                patron.say(line.removeprefix(PROGRESS_MARK))

    try:
        store.prepare()
        store.write(prefix + JOB_FILE, job.model_dump_json().encode())
        with _watched(patron, deadline):
            patron.platform.runner.run(launch, on_line)
        return result.model_validate_json(
            store.read(prefix + RESULT_FILE, MAX_MESSAGE_BYTES) or b""
        )
    except ValidationError:
        raise PlatformError("The job ended without a valid result.") from None
    finally:
        store.delete(prefix)


@contextmanager
def _watched(patron: Patron, deadline: float) -> Iterator[None]:
    """Keep the job's leases alive, and stop it when it is late, cancelled or has lost them."""
    finished = threading.Event()
    reasons: list[Exception] = []
    end = time.monotonic() + deadline

    def watch() -> None:
        renewed = time.monotonic()
        while not finished.wait(_PULSE_SECONDS):
            try:
                if time.monotonic() > end:
                    raise PlatformError(f"The job did not finish within {deadline:g} s.")
                patron.pulse()
                renewed = time.monotonic()
            except Exception as reason:
                if (
                    isinstance(reason, RegistryDown)
                    and time.monotonic() - renewed < _OUTAGE_SECONDS
                ):
                    continue
                reasons.append(reason)
                with suppress(PlatformError):  # the next pulse tries again
                    patron.platform.runner.stop()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except Exception:
        if reasons:
            raise reasons[0] from None
        raise
    finally:
        finished.set()
        watcher.join()
