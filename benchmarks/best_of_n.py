"""Best-of-N through HTTP against llama.cpp, and what a chat's next turn saves."""

import itertools
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.personas.packaged import packaged_personas
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.formatter import Formatter
from audition.serving.client import PredictorClient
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
from benchmarks.servers import Llama, fastest_llama, llama_server, served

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


def ask_audition(client: PredictorClient, n: int) -> None:
    prediction = client.predict(new_chat())
    assert INPUT - 2 <= prediction.prompt_tokens <= INPUT
    assert [candidate.tokens for candidate in prediction.candidates] == [OUTPUT] * n


def ask_llama(
    server: Llama, tokenizer: ChatTokenizer, n: int, reward: peers.Peer | None = None
) -> None:
    prompt = render(new_chat(), Formatter(), tokenizer, INPUT)
    texts = server.complete(tokenizer.encode(prompt), n, OUTPUT)
    if reward:
        assert len(reward.ask([prompt + text for text in texts])) == n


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

    def trial(server: Llama) -> float:
        return min(seconds(partial(ask_llama, server, tokenizer, n)) for _ in range(2))

    with ExitStack() as stack:
        # Every prompt is new, so saving old ones would only cost it time.
        gguf = peers.as_gguf(smollm2(size), size)
        peer = fastest_llama(stack, gguf, n, trial, "--cache-ram", "0")
        llama, options = partial(ask_llama, peer, tokenizer, n), ("--set", f"best_of={n}")
        with served(artifact, *options) as server:
            cells = compare(partial(ask_audition, server.client, n), llama, TARGETS[n])
            row(size, n, "none", *cells, peer.setting)
        if target := REWARD_TARGETS.get(n):
            with served(artifact, *options, "--reward-repo", gpt2_reward()) as server:
                cells = compare(
                    partial(ask_audition, server.client, n), partial(llama, reward), target
                )
                row(size, n, "GPT-2", *cells, peer.setting)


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

    with served(artifact, "--set", "max_output_tokens=1") as server:

        def warm(_: int) -> float:
            before, after = chats()
            server.client.predict(before)
            return seconds(partial(server.client.predict, after))

        def cold(_: int) -> float:
            return seconds(partial(server.client.predict, chats()[1]))

        before, after = (server.client.predict(chat).prompt_tokens for chat in chats())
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
    llama_server()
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
