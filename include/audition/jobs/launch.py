"""The worker's side of a job: hand it its message, follow it, and check what comes back."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pydantic import ValidationError

from audition.artifacts.store import Store
from audition.errors import PlatformError
from audition.jobs.job import JOB_FILE, MAX_MESSAGE_BYTES, RESULT_FILE, Job, Result
from audition.jobs.queue_time import reported_seconds
from audition.jobs.runner import Launch, Runner
from audition.registry import capacity
from audition.registry.database import RegistryDown
from audition.schemas.record import ModelFacts
from audition.system.exit_message import PROGRESS_MARK

_HEARTBEAT_SECONDS = 1.0
_MAX_PROGRESS_LINES = 500
_OUTAGE_SECONDS = capacity.LEASE.total_seconds() / 2


def jobs_prefix(owner: str) -> str:
    return f"jobs/{owner}/"


@dataclass(frozen=True)
class Launcher:
    runner: Runner
    store: Store  # for the messages
    owner: str  # a submission's id, or `capacity.ARENA`
    name: str
    heartbeat: Callable[[], object]  # renews the job's leases, and raises to stop it
    on_progress: Callable[[str], None] = lambda _: None

    def run(
        self,
        job: Job[Result],
        result: type[Result],
        deadline: float,
        source: ModelFacts | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> Result:
        store, prefix = self.store, f"{jobs_prefix(self.owner)}{secrets.token_hex(8)}/"
        launch = Launch(self.owner, self.name, (store.uri(), prefix), source, environment or {})
        lines_left, queued = _MAX_PROGRESS_LINES, 0

        def on_line(line: str) -> None:
            # The job's own lines are for the submitter. Libraries' chatter stays in the task's log.
            nonlocal lines_left, queued
            if (reported := reported_seconds(line)) is not None:
                queued = reported
            if line.startswith(PROGRESS_MARK) and lines_left:
                lines_left -= 1
                with suppress(RegistryDown):
                    self.on_progress(line.removeprefix(PROGRESS_MARK))

        try:
            store.prepare()
            store.write(prefix + JOB_FILE, job.model_dump_json().encode())
            with self._watched(deadline, lambda: queued):
                self.runner.run(launch, on_line)
            return result.model_validate_json(
                store.read(prefix + RESULT_FILE, MAX_MESSAGE_BYTES) or b""
            )
        except ValidationError:
            raise PlatformError("The job ended without a valid result.") from None
        finally:
            store.delete(prefix)

    @contextmanager
    def _watched(self, deadline: float, queued: Callable[[], int]) -> Iterator[None]:
        """Keep the job's leases alive, and stop it when it is late, cancelled or has lost them."""
        finished = threading.Event()
        reasons: list[Exception] = []
        end = time.monotonic() + deadline

        def watch() -> None:
            renewed = time.monotonic()
            while not finished.wait(_HEARTBEAT_SECONDS):
                try:
                    if time.monotonic() > end + queued():
                        raise PlatformError(f"The job did not finish within {deadline:g} s.")
                    self.heartbeat()
                    renewed = time.monotonic()
                except Exception as reason:
                    if (
                        isinstance(reason, RegistryDown)
                        and time.monotonic() - renewed < _OUTAGE_SECONDS
                    ):
                        continue
                    reasons.append(reason)
                    with suppress(PlatformError):  # the next heartbeat tries again
                        self.runner.stop()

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
