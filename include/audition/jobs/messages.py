"""What comes back from a job, wherever it runs: its lines, and its result in the store."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pydantic import BaseModel, ValidationError

from audition.artifacts.folder import FolderStore
from audition.artifacts.store import Store
from audition.errors import PlatformError
from audition.jobs.job import MAX_MESSAGE_BYTES, RESULT_FILE, Result
from audition.jobs.queue_time import reported_seconds
from audition.registry.database import RegistryDown
from audition.responders.meter import reported_charge
from audition.system.exit_message import PROGRESS_MARK
from audition.system.progress import reported_work


def jobs_prefix(owner: str) -> str:
    return f"jobs/{owner}/"


def new_job_prefix(owner: str) -> str:
    return f"{jobs_prefix(owner)}{secrets.token_hex(8)}/"


@contextmanager
def users_text_for(store: Store, prefix: str) -> Iterator[None]:
    """Enter it with room taken, and before reading the text that is to go under `prefix`.

    An erasure waits for any file there, and the job deletes this one with its input. On a cluster
    it is the room that tells an erasure.
    """
    if not isinstance(store, FolderStore):
        yield
        return
    try:
        store.prepare()
        store.write(prefix + "input_expected", b"")
        yield
    finally:
        store.delete(prefix)


class Output(BaseModel):
    progress_lines_left: int = 500
    queued: int = 0  # seconds that its deadline does not count

    def note(self, on_progress: Callable[[str], None], line: str) -> None:
        """The job's own lines are for the submitter. Libraries' chatter stays in the task's log."""
        if (reported := reported_seconds(line)) is not None:
            self.queued = reported
        if reported_charge(line) or reported_work(line):  # however many there are
            with suppress(RegistryDown):
                on_progress(line)
        elif line.startswith(PROGRESS_MARK) and self.progress_lines_left:
            self.progress_lines_left -= 1
            with suppress(RegistryDown):
                on_progress(line.removeprefix(PROGRESS_MARK))


def read_result(store: Store, prefix: str, result: type[Result]) -> Result:
    try:
        return result.model_validate_json(
            store.read(prefix + RESULT_FILE, MAX_MESSAGE_BYTES) or b""
        )
    except ValidationError:
        raise PlatformError("The job ended without a valid result.") from None


def too_late(deadline: float) -> PlatformError:
    return PlatformError(f"The job did not finish within {deadline:g} s.")
