"""Best-of-N on the decoder: the prompt is read once, and a step is for all unfinished samples."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from audition.checkpoints.decoder_config import DecoderConfig, Unsupported
from audition.checkpoints.schemes import layout_of
from audition.checkpoints.source import FolderSource, read_json
from audition.checkpoints.tensors import Floats
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import describe
from audition.prompts.thoughts import Start
from audition.schemas.spec import GenerationParams
from audition.serving.engine import OnText, Sample
from audition.serving.memory import samples_at_once
from audition.serving.onnx_engine.batcher import Batcher
from audition.serving.onnx_engine.context import Context, Piece
from audition.serving.onnx_engine.decoder import Decoder
from audition.serving.onnx_engine.kv_cache import KvCache
from audition.serving.onnx_engine.prefixes import BLOCK_TOKENS, block_names
from audition.serving.sampler import Step, draw_samples
from audition.serving.work_clock import holding
from audition.settings.pipeline import Serving

CHUNK = 128  # of a prompt, in one pass: the other requests' next tokens wait for it
# Sums round differently with the shape of a pass. So with a seed, a prompt is always cut at the
# same places, and reuses only whole chunks that were read that way.
_SEEDED_CHUNK = 4 * BLOCK_TOKENS

Run = Callable[[Piece], Floats]


def read_config(folder: Path) -> DecoderConfig:
    config = read_json(FolderSource(folder), "config.json")
    return DecoderConfig.read(config, layout_of(config))


class OnnxEngine:
    name = "ONNX Runtime"

    def __init__(self, folder: Path, tokenizer: ChatTokenizer, serving: Serving) -> None:
        config = read_config(folder)
        try:
            decoder = Decoder(folder, config)
            decoder.run(list(Context(config, 1).read([0], CHUNK)))
        except (MemoryError, Unsupported):
            raise
        except Exception as error:  # ONNX Runtime's have no common base
            if "alloc" in str(error).lower():  # and transformers would need more memory still
                raise MemoryError(describe(error)) from None
            raise Unsupported(f"these tensors ({describe(error):.200})") from None
        self.concurrency = serving.batch
        self._tokenizer = tokenizer
        self._cache = KvCache(config, serving)
        self._batcher = Batcher(decoder.run)
        self._seeded = threading.Lock()  # taking turns by the step would only delay them all

    def generate(
        self,
        prompt: Sequence[int],
        params: GenerationParams,
        seed: int | None,
        on_text: OnText | None = None,
        start: Start = Start.REPLY,
    ) -> list[Sample]:
        at_once = samples_at_once(self._cache.slots, len(prompt), params, shared_prompt=True)
        slots = len(prompt) + at_once * params.max_output_tokens
        reading = self._read_together if seed is None else self._read_alone
        with reading(prompt, slots) as (context, run, first):

            def begin() -> Step:
                context.drop_samples()
                positions = count(len(prompt))
                return lambda newest: run(context.branch(newest, next(positions)))

            replies = draw_samples(
                self._tokenizer, prompt, params, seed, first, begin, at_once, on_text, start
            )
            if seed is None:  # any sample may be the one that the chat goes on from
                for number, reply in enumerate(replies):
                    own = context.slots_of(number)
                    self._cache.keep(block_names([*prompt, *reply.ids][: len(own)]), context, own)
        return [reply.sample for reply in replies]

    @contextmanager
    def _read_together(
        self, prompt: Sequence[int], slots: int
    ) -> Iterator[tuple[Context, Run, Floats]]:
        known = block_names(prompt[:-1])  # the last token is always read, for its logits
        with self._cache.open(slots, known) as context, self._batcher.joined() as run:
            logits = [run(piece) for piece in context.read(prompt, CHUNK)]
            self._cache.keep(block_names(prompt), context, context.slots_of(0))
            yield context, run, logits[-1][0]

    @contextmanager
    def _read_alone(
        self, prompt: Sequence[int], slots: int
    ) -> Iterator[tuple[Context, Run, Floats]]:
        whole = (len(prompt) - 1) // _SEEDED_CHUNK * _SEEDED_CHUNK
        names, run = block_names(prompt[:whole], "seeded"), self._batcher.run_alone
        with (
            holding(self._seeded),
            self._cache.open(slots, names, _SEEDED_CHUNK // BLOCK_TOKENS) as context,
        ):
            logits = [run(piece) for piece in context.read(prompt, _SEEDED_CHUNK)]
            self._cache.keep(names, context, context.slots_of(0))
            yield context, run, logits[-1][0]
