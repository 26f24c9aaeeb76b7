"""Starting the two servers that are compared: Audition's predictor, and llama.cpp's."""

import itertools
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from audition.serving.client import PredictorClient
from audition.serving.config import CONFIG_VARIABLE, PredictorConfig
from audition.system import internal_http
from audition.system.processes import usable_cores
from benchmarks.measuring import AUDITION, WORK

_SLOT_TOKENS = 768


@dataclass(frozen=True)
class Served:
    client: PredictorClient
    pid: int

    def peak_gb(self) -> float:
        """The most that it has had resident, mapped files included. Only Linux says."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


@contextmanager
def served(artifact: Path, *options: str | Path, **serving: int) -> Iterator[Served]:
    command = [AUDITION, "serve", artifact, "--port", "0", *options]
    settings = {f"AUDITION_SERVING__{name.upper()}": str(value) for name, value in serving.items()}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | settings
    ) as process:
        try:
            said = []
            for line in process.stderr or ():
                if found := re.search(r"(http://\S+):predict", line):
                    yield Served(PredictorClient(found[1], timeout=1800), process.pid)
                    return
                said.append(line)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{''.join(said[-20:])}")
        finally:
            process.terminate()


@contextmanager
def service(config: PredictorConfig) -> Iterator[PredictorClient]:
    """As the stack starts one, with the routes that a gateway calls."""
    command = [sys.executable, "-m", "audition.serving"]
    environment = os.environ | {CONFIG_VARIABLE: config.model_dump_json()}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            for line in process.stdout or ():
                if found := re.match(r"serving at (\S+)", line):
                    yield PredictorClient(f"{found[1]}/v1/models/{config.name}", timeout=1800)
                    return
            sys.exit("The service did not start.")
        finally:
            process.terminate()


def llama_server() -> str:
    return os.environ.get("LLAMA_SERVER") or sys.exit(
        "Set LLAMA_SERVER to a llama-server that was compiled for this processor. "
        "docs/development.md has the recipe."
    )


@dataclass(frozen=True)
class Llama:
    url: str
    setting: str

    def complete(self, prompt: list[int], n: int, tokens: int) -> list[str]:
        body = {"prompt": prompt, "n": n, "max_tokens": tokens, "ignore_eos": True}
        body |= {"temperature": 1, "top_k": 40, "top_p": 1, "min_p": 0}  # Audition's defaults
        answer = requests.post(f"{self.url}/v1/completions", json=body, timeout=1800).json()
        assert [choice["finish_reason"] for choice in answer["choices"]] == ["length"] * n
        return [choice["text"] for choice in answer["choices"]]


@contextmanager
def llama(gguf: Path, slots: int, flash: bool, unified: bool, *others: str) -> Iterator[Llama]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {
        "--model": gguf,
        "--host": "127.0.0.1",
        "--port": port,
        "--threads": usable_cores(),
        "--parallel": slots,
        "--ctx-size": _SLOT_TOKENS * slots,
        "--flash-attn": "on" if flash else "off",
    }
    command = [llama_server(), *map(str, itertools.chain(*options.items())), *others]
    command.append("--kv-unified" if unified else "--no-kv-unified")
    with (
        (WORK / "log").open("a") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            while not internal_http.answers(f"http://127.0.0.1:{port}/health"):
                if process.poll() is not None:
                    sys.exit(f"llama-server ended: see {WORK}/log.")
                time.sleep(0.1)
            setting = f"flash attention {options['--flash-attn']}" + ", one KV cache" * unified
            yield Llama(f"http://127.0.0.1:{port}", setting)
        finally:
            process.kill()


def fastest_llama(
    stack: ExitStack, gguf: Path, slots: int, trial: Callable[[Llama], float], *others: str
) -> Llama:
    """A new server, at whichever of its settings takes the least time in `trial`."""

    def tried(setting: tuple[bool, ...]) -> float:
        with llama(gguf, slots, setting[0], setting[1], *others) as server:
            return trial(server)

    settings = itertools.product((False, True), (False, True) if slots > 1 else (False,))
    flash, unified = min(settings, key=tried)
    return stack.enter_context(llama(gguf, slots, flash, unified, *others))
