"""Trying a stranger's tokenizer in a process of its own, with limits.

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


class _Order(BaseModel):
    name: str
    formatter: Formatter
    max_input_tokens: int
    memory_bytes: int
    cpu_seconds: int


class Trial(BaseModel):
    """A sample chat, rendered."""

    prompt: str
    tokens: int
    past_the_table: int  # how many of the tokenizer's ids the model has no row for


_outcomes: dict[bytes, Trial] = {}  # by a digest of all that went in: a form checks again and again


def try_tokenizer(
    source: Source, config: dict[str, Any], formatter: Formatter, max_input_tokens: int
) -> Trial:
    order = _Order(
        name=source.name,
        formatter=formatter,
        max_input_tokens=max_input_tokens,
        memory_bytes=MEMORY_BYTES,
        cpu_seconds=CPU_SECONDS,
    )
    wanted = ("tokenizer.json", *SETTINGS_FILES)
    files = {file: read_whole(source, file) for file in wanted if file in source.files}
    files["config.json"] = json.dumps({"vocab_size": config.get("vocab_size")}).encode()
    digest = hashlib.sha256(order.model_dump_json(exclude={"name"}).encode())
    for file, data in files.items():
        digest.update(file.encode() + hashlib.sha256(data).digest())
    trial = _outcomes.get(digest.digest()) or _run(order, files)
    if len(_outcomes) >= _REMEMBERED:
        _outcomes.clear()
    _outcomes[digest.digest()] = trial
    return trial


def _run(order: _Order, files: dict[str, bytes]) -> Trial:
    with tempfile.TemporaryDirectory(prefix="audition-") as folder:
        for file, data in files.items():
            Path(folder, file).write_bytes(data)
        try:
            child = subprocess.run(
                [sys.executable, "-m", __name__],
                input=order.model_dump_json().encode(),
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
        raise InputError(_too_costly(order))
    if child.returncode:
        output = (child.stderr + child.stdout)[-8000:].decode(errors="replace")
        raise exit_error(output, "Trying the tokenizer")
    return Trial.model_validate_json(child.stdout)


def _too_costly(order: _Order) -> str:
    return (
        f"tokenizer.json in {order.name} takes more than {order.memory_bytes / 1e9:g} GB or "
        f"{order.cpu_seconds} s for a short chat. Upload the base model's tokenizer."
    )


def _main() -> None:
    order = _Order.model_validate_json(sys.stdin.buffer.read())
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_AS: order.memory_bytes,
        resource.RLIMIT_CPU: order.cpu_seconds,
    }
    for kind, limit in limits.items():
        with suppress(ValueError):  # a lower limit holds already, or the system has none such
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
    source = FolderSource(Path.cwd())
    source.name = order.name
    try:
        tokenizer = ChatTokenizer(source)
        prompt = render(_SAMPLE_CHAT, order.formatter, tokenizer, order.max_input_tokens)
        tokens = tokenizer.count(prompt)
    except InputError:
        raise
    except MemoryError:
        raise InputError(_too_costly(order)) from None
    except BaseException as error:  # a panic in Rust is no Exception
        raise InputError(f"tokenizer.json in {order.name} is damaged: {error!s:.200}.") from None
    trial = Trial(prompt=prompt, tokens=tokens, past_the_table=tokenizer.past_the_table)
    sys.stdout.buffer.write(trial.model_dump_json().encode())


if __name__ == "__main__":
    run_main(_main)
