"""Checking a submitted tokenizer in a process of its own, with limits.

A small tokenizer.json can take any amount of memory or time, and preflight runs in the gateway.
"""

import hashlib
import json
import resource
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from audition.checkpoints.source import FolderSource, Source, read_whole
from audition.checkpoints.tokenizer import SETTINGS_FILES, ChatTokenizer
from audition.errors import InputError, PlatformError
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.formatter import Formatter
from audition.system import processes
from audition.system.exit_message import exit_error, run_main

MEMORY_BYTES = 2 * 10**9
CPU_SECONDS = 20
_WALL_SECONDS = 180
_REMEMBERED = 64
_SAMPLE_CHAT = ChatRequest(
    bot_name="Ines",
    memory="Ines keeps the lighthouse on a small island.",
    prompt="A storm is coming in.",
    chat_history=(
        Turn(sender="Ines", message="Come in out of the rain."),
        Turn(sender="User", message="How long have you lived here?"),
    ),
)


class _Request(BaseModel):
    name: str
    formatter: Formatter
    max_input_tokens: int
    memory_bytes: int
    cpu_seconds: int


class RenderedSample(BaseModel):
    """A sample chat, as the tokenizer and the formatter render it."""

    prompt: str
    tokens: int
    ids_without_embedding: int  # how many of the tokenizer's ids the model has no row for


_outcomes: dict[
    bytes, RenderedSample
] = {}  # by a digest of all that went in: a form checks again and again


def check_tokenizer(
    source: Source, config: dict[str, Any], formatter: Formatter, max_input_tokens: int
) -> RenderedSample:
    request = _Request(
        name=source.name,
        formatter=formatter,
        max_input_tokens=max_input_tokens,
        memory_bytes=MEMORY_BYTES,
        cpu_seconds=CPU_SECONDS,
    )
    wanted = ("tokenizer.json", *SETTINGS_FILES)
    files = {file: read_whole(source, file) for file in wanted if file in source.files}
    files["config.json"] = json.dumps({"vocab_size": config.get("vocab_size")}).encode()
    digest = hashlib.sha256(request.model_dump_json(exclude={"name"}).encode())
    for file, data in files.items():
        digest.update(file.encode() + hashlib.sha256(data).digest())
    sample = _outcomes.get(digest.digest()) or _run(request, files)
    if len(_outcomes) >= _REMEMBERED:
        _outcomes.clear()
    _outcomes[digest.digest()] = sample
    return sample


def _run(request: _Request, files: dict[str, bytes]) -> RenderedSample:
    with tempfile.TemporaryDirectory(prefix="audition-") as folder:
        for file, data in files.items():
            Path(folder, file).write_bytes(data)
        try:
            child = subprocess.run(
                [sys.executable, "-m", __name__],
                input=request.model_dump_json().encode(),
                cwd=folder,
                env=processes.untrusted_environment(),
                capture_output=True,
                timeout=_WALL_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise PlatformError("This machine is too busy to try the tokenizer.") from None
    # Rust aborts when it is refused memory.
    if -child.returncode in (signal.SIGABRT, signal.SIGSEGV, signal.SIGXCPU):
        raise InputError(_too_costly(request))
    if child.returncode:
        output = (child.stderr + child.stdout)[-8000:].decode(errors="replace")
        raise exit_error(output, "Trying the tokenizer")
    return RenderedSample.model_validate_json(child.stdout)


def _too_costly(request: _Request) -> str:
    return (
        f"tokenizer.json in {request.name} takes more than {request.memory_bytes / 1e9:g} GB or "
        f"{request.cpu_seconds} s for a short chat. Upload the base model's tokenizer."
    )


def _main() -> None:
    request = _Request.model_validate_json(sys.stdin.buffer.read())
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_AS: request.memory_bytes,
        resource.RLIMIT_CPU: request.cpu_seconds,
    }
    for kind, limit in limits.items():
        with suppress(ValueError):  # a lower limit holds already, or the system has none such
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
    source = FolderSource(Path.cwd())
    source.name = request.name
    try:
        tokenizer = ChatTokenizer(source)
        prompt = render(_SAMPLE_CHAT, request.formatter, tokenizer, request.max_input_tokens)
        tokens = tokenizer.count(prompt)
    except InputError:
        raise
    except MemoryError:
        raise InputError(_too_costly(request)) from None
    except BaseException as error:  # a panic in Rust is no Exception
        raise InputError(f"tokenizer.json in {request.name} is corrupt: {error!s:.200}.") from None
    sample = RenderedSample(
        prompt=prompt, tokens=tokens, ids_without_embedding=tokenizer.ids_without_embedding
    )
    sys.stdout.buffer.write(sample.model_dump_json().encode())


if __name__ == "__main__":
    run_main(_main)
