"""Best-of-N through HTTP against llama.cpp, and what a chat's next turn saves."""

import itertools
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import requests

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.personas.packaged import packaged_personas
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.formatter import Formatter
from audition.serving.client import PredictorClient
from audition.system.processes import usable_cores
from benchmarks import peers
from benchmarks.measuring import (
    AUDITION,
    WORK,
    alternate,
    fetch,
    heading,
    row,
    run,
    seconds,
    smollm2,
    verdict,
)

SIZES = ("135M", "360M")
INPUT, OUTPUT = 512, 64
TARGETS = {1: 1.0, 4: 1.4, 16: 1.4}
REWARD_TARGETS = {4: 1.8, 16: 2.3}
NEXT_TURN_TARGET = 4

_STORY = " ".join(f"{persona.memory} {persona.prompt}" for persona in packaged_personas())
_numbers = itertools.count(100)


def new_chat() -> ChatRequest:
    """It fills the input, and starts as no earlier one did, so that neither side's cache helps."""
    return ChatRequest(bot_name=str(next(_numbers))[::-1], prompt=_STORY, min_output_tokens=OUTPUT)


@contextmanager
def served(artifact: Path, *options: str | Path) -> Iterator[PredictorClient]:
    command = [AUDITION, "serve", artifact, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or ():
                if found := re.search(r"(http://\S+):predict", line):
                    yield PredictorClient(found[1], timeout=600)
                    return
            sys.exit(f"{' '.join(map(str, command))} failed.")
        finally:
            process.terminate()


def ask_audition(client: PredictorClient, n: int) -> None:
    prediction = client.predict(new_chat())
    assert INPUT - 2 <= prediction.prompt_tokens <= INPUT
    assert [candidate.tokens for candidate in prediction.candidates] == [OUTPUT] * n


def ask_llama(url: str, tokenizer: ChatTokenizer, n: int, reward: peers.Peer | None = None) -> None:
    prompt = render(new_chat(), Formatter(), tokenizer, INPUT)
    body = {"prompt": tokenizer.encode(prompt), "n": n, "max_tokens": OUTPUT, "ignore_eos": True}
    body |= {"temperature": 1, "top_k": 40, "top_p": 1, "min_p": 0}  # Audition's defaults
    choices = requests.post(f"{url}/v1/completions", json=body, timeout=600).json()["choices"]
    assert [choice["finish_reason"] for choice in choices] == ["length"] * n
    if reward:
        assert len(reward.ask([prompt + choice["text"] for choice in choices])) == n


def fastest_llama(
    stack: ExitStack, gguf: Path, tokenizer: ChatTokenizer, n: int
) -> tuple[str, str]:
    """The address of llama.cpp's server at the best of its settings for this N, and their name."""
    settings = [
        (gguf, usable_cores(), n, flash, unified)
        for flash, unified in itertools.product((0, 1), (0, 1) if n > 1 else (0,))
    ]

    def trial(url: str, _: int) -> float:
        return seconds(partial(ask_llama, url, tokenizer, n))

    with ExitStack() as trials:  # all at once, so that they too can take turns
        servers = [trials.enter_context(peers.started("llama_server", *each)) for each in settings]
        times = alternate(*(partial(trial, server.greeting) for server in servers), rounds=2)
    _, options = min(zip(map(min, times), settings, strict=True))
    name = f"flash attention {'on' if options[3] else 'off'}" + ", one KV cache" * options[4]
    return stack.enter_context(peers.started("llama_server", *options)).greeting, name


def compare(ours: Callable[[], None], theirs: Callable[[], None], target: float) -> list[str]:
    ours(), theirs()  # type: ignore[func-returns-value]  # to warm up
    mine, peer = map(median, alternate(lambda _: seconds(ours), lambda _: seconds(theirs)))
    ratio = peer / mine
    return [f"{mine:.2f}", f"{peer:.2f}", f"{ratio:.2f}x", *verdict(f"{target}x", ratio >= target)]


def gpt2_reward() -> Path:
    """GPT-2 with a random head: only its cost matters here."""
    folder = WORK / "gpt2-reward"
    if not (folder / "tokenizer.json").exists():
        import transformers

        source = fetch("openai-community/gpt2")
        transformers.GPT2ForSequenceClassification.from_pretrained(source).save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)
    return folder


def best_of_n(size: str, artifact: Path, n: int, reward: peers.Peer) -> None:
    tokenizer = ChatTokenizer(FolderSource(artifact))
    with ExitStack() as stack:
        url, setting = fastest_llama(stack, peers.as_gguf(smollm2(size), size), tokenizer, n)
        llama, options = partial(ask_llama, url, tokenizer, n), ("--set", f"best_of={n}")
        with served(artifact, *options) as client:
            cells = compare(partial(ask_audition, client, n), llama, TARGETS[n])
            row(size, n, "none", *cells, setting)
        if target := REWARD_TARGETS.get(n):
            with served(artifact, *options, "--reward-repo", gpt2_reward()) as client:
                cells = compare(partial(ask_audition, client, n), partial(llama, reward), target)
                row(size, n, "GPT-2", *cells, setting)


def next_turn(size: str, artifact: Path) -> None:
    """A reply of one token, so that a request's time is the time to the first."""
    tokenizer = ChatTokenizer(FolderSource(artifact))

    def chats() -> tuple[ChatRequest, ChatRequest]:
        chat = new_chat()
        chat = chat.model_copy(update={"prompt": _STORY[: tokenizer.starts(_STORY)[385]]})
        said = {
            chat.bot_name: "I have kept this light for twenty years, through storms that tore "
            "the slates from the roof, and it has never once gone out.",
            "User": "That is a long time. Do you ever get lonely out here in the winter?",
        }
        turns = tuple(Turn(sender=sender, message=message) for sender, message in said.items())
        return chat, chat.model_copy(update={"chat_history": turns})

    with served(artifact, "--set", "max_output_tokens=1") as client:

        def warm(_: int) -> float:
            before, after = chats()
            client.predict(before)
            return seconds(partial(client.predict, after))

        def cold(_: int) -> float:
            return seconds(partial(client.predict, chats()[1]))

        before, after = (client.predict(chat).prompt_tokens for chat in chats())
        known, new = map(median, alternate(warm, cold))
    met = verdict(f"{NEXT_TURN_TARGET}x", new / known >= NEXT_TURN_TARGET)
    row(
        size,
        f"{before} + {after - before}",
        f"{known:.3f}",
        f"{new:.3f}",
        f"{new / known:.1f}x",
        *met,
    )


def main() -> None:
    WORK.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as temporary:
        artifacts = {size: Path(temporary, size) for size in SIZES}
        for size, artifact in artifacts.items():
            run(AUDITION, "quantize", smollm2(size), artifact)
        with peers.started("reward_batch", gpt2_reward()) as reward:
            columns = ("Audition, s", "Peer, s", "Ratio", "Target", "Met", "llama.cpp's best")
            heading("SmolLM2", "N", "Reward", *columns)
            for size, n in itertools.product(SIZES, TARGETS):
                best_of_n(size, artifacts[size], n, reward)
        heading("SmolLM2", "Tokens", "Next turn, s", "Cold, s", "Ratio", "Target", "Met")
        for size, artifact in artifacts.items():
            next_turn(size, artifact)


if __name__ == "__main__":
    main()
