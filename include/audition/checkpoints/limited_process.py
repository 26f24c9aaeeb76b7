"""Running a stranger's tokenizer or chat template in a process of its own, with limits.

A small file can take any amount of memory or time, and preflight runs in the gateway.
"""

import hashlib
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from audition.errors import PlatformError
from audition.system import processes
from audition.system.exit_message import exit_error, run_main

_WALL_SECONDS = 180
_REMEMBERED = 64
# Rust aborts when it is refused memory.
_OVER_A_LIMIT = (signal.SIGABRT, signal.SIGSEGV, signal.SIGXCPU)


class LimitedInput(BaseModel):
    name: str  # of the repo, for messages
    memory_bytes: int
    cpu_seconds: int


Input = TypeVar("Input", bound=LimitedInput)
Output = TypeVar("Output", bound=BaseModel)

_outputs: dict[bytes, bytes] = {}  # by a digest of all that went in: a form checks again and again


def run_limited(
    module: str, what: str, given: LimitedInput, files: Mapping[str, bytes], output: type[Output]
) -> Output | None:
    """What `module` answers, run among `files`, or None if it went over a limit."""
    digest = hashlib.sha256((module + given.model_dump_json(exclude={"name"})).encode())
    for file, data in files.items():
        digest.update(file.encode() + hashlib.sha256(data).digest())
    answer = _outputs.get(digest.digest()) or _run(module, what, given, files)
    if answer is None:
        return None
    if len(_outputs) >= _REMEMBERED:
        _outputs.clear()
    _outputs[digest.digest()] = answer
    return output.model_validate_json(answer)


def _run(module: str, what: str, given: LimitedInput, files: Mapping[str, bytes]) -> bytes | None:
    with tempfile.TemporaryDirectory(prefix="audition-") as folder:
        for file, data in files.items():
            Path(folder, file).write_bytes(data)
        try:
            child = subprocess.run(
                [sys.executable, "-m", module],
                input=given.model_dump_json().encode(),
                cwd=folder,
                env=processes.untrusted_environment(),
                capture_output=True,
                timeout=_WALL_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise PlatformError(f"This machine is too busy to try {what}.") from None
    if -child.returncode in _OVER_A_LIMIT:
        return None
    if child.returncode:
        output = (child.stderr + child.stdout)[-8000:].decode(errors="replace")
        raise exit_error(output, f"Trying {what}")
    return child.stdout


def answer_within_limits(input_type: type[Input], work: Callable[[Input], BaseModel]) -> None:
    """The main function of a module that `run_limited` starts."""

    def main() -> None:
        given = input_type.model_validate_json(sys.stdin.buffer.read())
        limits = {
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_AS: given.memory_bytes,
            resource.RLIMIT_CPU: given.cpu_seconds,
        }
        for kind, limit in limits.items():
            with suppress(ValueError):  # a lower limit holds already, or the system has none such
                resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
        sys.stdout.buffer.write(work(given).model_dump_json().encode())

    run_main(main)
