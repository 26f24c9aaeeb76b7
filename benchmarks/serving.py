"""Replies a second in chats of several turns, against llama.cpp, and the peak memory."""

import itertools
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.personas.packaged import packaged_personas
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.formatter import Formatter
from audition.serving.client import PredictorClient
from benchmarks import memory, peers
from benchmarks.measuring import (
    AUDITION,
    WORK,
    alternate,
    heading,
    row,
    run,
    seconds,
    smollm2,
    verdict,
)
from benchmarks.servers import Llama, fastest_llama, llama_server, served

CALLERS, TARGET = (1, 4, 8), 1.5
TURNS, SAMPLES, INPUT, OUTPUT = 3, 4, 512, 64

Ask = Callable[[ChatRequest], str]

_numbers = itertools.count(100)


class Chat:
    def __init__(self, persona_number: int) -> None:
        """It starts as no other does, so a cache can save only what its own turns computed."""
        persona = packaged_personas()[persona_number]
        self._questions = itertools.cycle(probe.question for probe in persona.probes)
        self._request = ChatRequest(
            bot_name=str(next(_numbers))[::-1],
            memory=persona.memory,
            prompt=persona.prompt,
            min_output_tokens=OUTPUT,
        )

    def take_turn(self, ask: Ask) -> None:
        self._add("User", next(self._questions))
        self._add(self._request.bot_name, ask(self._request))

    def _add(self, sender: str, message: str) -> None:
        history = (*self._request.chat_history, Turn(sender=sender, message=message))
        self._request = self._request.model_copy(update={"chat_history": history})


def take_turns(ask: Ask, chats: list[Chat], _: int = 0) -> float:
    """Seconds for one more turn of every chat, each from a caller of its own."""
    with ThreadPoolExecutor(len(chats)) as callers:
        return seconds(lambda: list(callers.map(lambda chat: chat.take_turn(ask), chats)))


def rates(callers: int, *asks: Ask) -> list[float]:
    """The replies a second of each. They alternate turn by turn, on chats of their own."""
    totals = [0.0] * len(asks)
    repeats = 2 if callers == 1 else 1
    for _ in range(repeats):
        turns = (partial(take_turns, ask, [Chat(n) for n in range(callers)]) for ask in asks)
        for number, times in enumerate(alternate(*turns, rounds=TURNS)):
            totals[number] += sum(times)
    return [repeats * callers * TURNS / total for total in totals]


def ask_audition(client: PredictorClient, chat: ChatRequest) -> str:
    prediction = client.predict(chat)
    assert [candidate.tokens for candidate in prediction.candidates] == [OUTPUT] * SAMPLES
    return prediction.model_output


def ask_llama(server: Llama, tokenizer: ChatTokenizer, tokens: int, chat: ChatRequest) -> str:
    prompt = tokenizer.encode(render(chat, Formatter(), tokenizer, INPUT))
    return server.complete(prompt, SAMPLES, tokens)[0].strip()


def compare(artifact: Path, gguf: Path, callers: int) -> None:
    tokenizer = ChatTokenizer(FolderSource(artifact))

    def trial(server: Llama) -> float:
        chats = [Chat(number) for number in range(callers)]
        return take_turns(partial(ask_llama, server, tokenizer, OUTPUT // 4), chats)

    with ExitStack() as stack:
        peer = fastest_llama(stack, gguf, callers * SAMPLES, trial)
        servers = [stack.enter_context(served(artifact))]
        if callers == 4:  # to show what batching gains
            servers.append(stack.enter_context(served(artifact, batch=1)))
        theirs, ours, *unbatched = rates(
            callers,
            partial(ask_llama, peer, tokenizer, OUTPUT),
            *(partial(ask_audition, server.client) for server in servers),
        )
    gain = f"{ours / unbatched[0]:.2f}x" if unbatched else ""
    cells = (f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}x")
    row(callers, *cells, *verdict(f"{TARGET}x", ours / theirs >= TARGET), gain, peer.setting)


def main() -> None:
    llama_server()
    WORK.mkdir(exist_ok=True)
    gguf = peers.as_gguf(source := smollm2("360M"), "360M")
    with tempfile.TemporaryDirectory(dir=WORK) as temporary:
        run(AUDITION, "quantize", source, artifact := Path(temporary, "artifact"))
        speeds = ("Audition, replies/s", "Peer, replies/s", "Ratio", "Target", "Met")
        heading("Callers", *speeds, "Batching's gain", "llama.cpp's best")
        for callers in CALLERS:
            compare(artifact, gguf, callers)
    memory.print_heading()
    memory.report("1.7B", callers=1)


if __name__ == "__main__":
    main()
