"""How a job or a service says why it failed, and how its starter reads that."""

import json
import logging
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress

from pydantic import BaseModel, Field

from audition.errors import (
    AuditionError,
    Fault,
    PlatformError,
    code_of,
    describe,
    error_for,
    fault_of,
    redact,
)

PROGRESS_MARK = "audition: "
_EXIT_MESSAGE = re.compile(r"audition failed: (\{.*\})\s*$", re.MULTILINE)
_ERROR = re.compile(r"\b[\w.]+Error: .+")
_NO_ERROR = re.compile(r"\b(?:WARNING|INFO)\b")  # such a line may quote one


class _Failure(BaseModel):
    fault: Fault
    code: str = Field(pattern=r"^[a-z_]{1,40}$")
    message: str
    subject: str | None = Field(None, max_length=200)


def run_main(main: Callable[[], None]) -> None:
    """Run a job or a service so that its last line says why it failed, and whose fault it is."""
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter(f"{PROGRESS_MARK}%(message)s"))
    logger = logging.getLogger("audition")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        main()
    except Exception as error:
        if not isinstance(error, AuditionError):
            print(redact(traceback.format_exc()), flush=True)
        print_failure(error)
        sys.exit(1)


def without_message(error: BaseException) -> str:
    """Its type and where it was raised, for a log. Its message may quote a user's chat."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"


def print_failure(error: Exception) -> None:
    failure = _Failure(
        fault=fault_of(error),
        code=code_of(error),
        message=describe(error),
        subject=error.subject if isinstance(error, AuditionError) else None,
    )
    print(f"audition failed: {json.dumps(failure.model_dump())}", flush=True)


def exit_error(output: str, who: str) -> AuditionError:
    """Why `who` ended, from the end of its output."""
    for line in reversed(_EXIT_MESSAGE.findall(output)):
        with suppress(ValueError):
            said = _Failure.model_validate_json(line)
            message = f"{who} failed: {said.message:.1000}"
            return error_for(said.fault, message, said.code, said.subject)
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    if not lines:
        return PlatformError(f"{who} ended without a word, as when it is killed for memory.")
    last = " | ".join(lines[-3:])[-600:]
    # vLLM ends with "see root cause above", which is among its first errors: one or two
    # may come before it, which say only that a subprocess failed.
    found = (_ERROR.search(line) for line in lines if not _NO_ERROR.search(line))
    errors = list(
        dict.fromkeys(f"{each[0]:.300}" for each in found if each and each[0] not in last)
    )
    cause = f" Its first error: {' | Then: '.join(errors[:3])}" if errors else ""
    return PlatformError(f"{who} ended. Its last output: {last}{cause}")
