"""Starting and stopping local processes, and learning why one ended."""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

from audition import MODEL_ENVIRONMENT


class Process(BaseModel):
    """A process that we started. Ids are reused, so its start time is part of its identity."""

    pid: int
    started: float  # seconds after boot, which a change of the clock does not move
    boot: float
    folder: str  # that it works in

    def find(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            boot = psutil.boot_time()
            same = abs(process.create_time() - boot - self.started) < 1.5
            if same and abs(boot - self.boot) < 3600 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    @property
    def start_time(self) -> float:
        return psutil.boot_time() + self.started

    def belongs_to(self, folder: Path) -> bool:
        """Whether it was started under the folder, or moved along with it. A copy has none."""
        if Path(self.folder).is_relative_to(folder.resolve()):
            return True
        with suppress(psutil.Error):
            process = self.find()
            return bool(process and Path(process.cwd()).is_relative_to(folder.resolve()))
        return False

    def family(self) -> list[psutil.Process]:
        """Its session, also after it has died. What it started detached is no part of that."""
        members, alive = [], self.find()
        for other in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(other.pid) == self.pid and (alive or other.cwd() == self.folder):
                    members.append(other)
        return members


def start_detached(command: Sequence[str], env: Mapping[str, str], log: Path) -> Process:
    """Start a process that outlives its caller: a session of its own, and no shared stream."""
    with log.open("ab") as output:
        child = subprocess.Popen(
            command,
            env=env,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    return _identity(psutil.Process(child.pid), log.parent)


def detached_in(folder: Path) -> list[Process]:
    """The Python processes that `start_detached` left working there, for want of a record."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_detached = os.getsid(process.pid) == process.pid and not process.terminal()
            is_ours = Path(process.cwd()) == folder.resolve() and Path(process.exe()).samefile(
                sys.executable
            )
            if is_detached and is_ours:
                found.append(_identity(process, folder))
    return found


def _identity(process: psutil.Process, folder: Path) -> Process:
    boot = psutil.boot_time()
    started = process.create_time() - boot
    return Process(pid=process.pid, started=started, boot=boot, folder=str(folder.resolve()))


def stop(processes: Sequence[Process], grace: float = 5) -> None:
    """Ask the processes to end, then kill whatever is left of their families."""
    family = [member for process in processes for member in process.family()]
    for process in processes:
        with suppress(psutil.Error):
            if root := process.find():
                root.terminate()
                root.resume()  # or one that is suspended would never see the signal
    _wait(family, grace)
    # Looked for again, for any that were started meanwhile.
    family += [member for process in processes for member in process.family()]
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    _wait(family, grace)


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    # Not psutil.wait_procs: to that, a zombie that is another's child is still running.
    def running(process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + seconds
    while any(map(running, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)


def usable_cores() -> int:
    """A container sees all of its node's cores, so a pod is told its share by OMP_NUM_THREADS."""
    told = os.environ.get("OMP_NUM_THREADS", "")
    if told.isdecimal() and int(told):
        return int(told)
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(cores, len(os.sched_getaffinity(0))) if sys.platform == "linux" else cores


def untrusted_environment() -> dict[str, str]:
    """Our environment less its credentials, for a process that opens strangers' files."""
    private = ("AIRFLOW", "_AIRFLOW", "AUDITION_", "AWS_", "KUBECONFIG", "HF_TOKEN", "HUGGING_FACE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(private)}
    return MODEL_ENVIRONMENT | env | {"PYTHONUNBUFFERED": "1"}


@contextmanager
def freezing_gc() -> Iterator[None]:
    """Exempts the objects made inside from collection. Scanning torch's millions takes seconds."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def tail(log: Path, size: int = 8000) -> str:
    with suppress(FileNotFoundError), log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - size))
        return stream.read().decode(errors="replace")
    return ""
