"""Best-of-N on the decoder: one pass over the prompt, then one step for all unfinished samples."""

import threading
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from audition.checkpoints.source import FolderSource, read_json
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import describe
from audition.schemas.spec import GenerationParams
from audition.serving.engine import OnText, Sample
from audition.serving.onnx_engine.architecture import Architecture, Unsupported
from audition.serving.onnx_engine.decoder import Decoder
from audition.serving.onnx_engine.prefixes import Prefixes
from audition.serving.sampler import draw_samples
from audition.settings.pipeline import Serving


class OnnxEngine:
    name = "ONNX Runtime"
    concurrency = 1

    def __init__(self, folder: Path, tokenizer: ChatTokenizer, serving: Serving) -> None:
        architecture = Architecture.read(read_json(FolderSource(folder), "config.json"))
        try:
            self._decoder = Decoder(folder, architecture)
            self._decoder.read([0], room=0)
        except (MemoryError, Unsupported):
            raise
        except Exception as error:  # ONNX Runtime's have no common base
            if "alloc" in str(error).lower():  # and transformers would need more memory still
                raise MemoryError(describe(error)) from None
            raise Unsupported(f"these tensors ({describe(error):.200})") from None
        self._tokenizer = tokenizer
        self._prefixes = Prefixes(serving.prefix_cache_mb * 10**6)
        self._busy = threading.Lock()  # the decoder holds one sequence

    def generate(
        self,
        prompt: Sequence[int],
        params: GenerationParams,
        seed: int | None,
        on_text: OnText | None = None,
    ) -> list[Sample]:
        decoder, positions = self._decoder, count(len(prompt))
        with self._busy:
            # The last token is always read, for its logits.
            known = self._prefixes.known(prompt[:-1])
            logits = decoder.read(prompt, params.best_of * params.max_output_tokens, known)
            self._prefixes.keep(prompt, decoder.kv)
            return draw_samples(
                self._tokenizer,
                prompt,
                params,
                seed,
                logits[-1],
                lambda newest: decoder.branch(newest, next(positions)),
                on_text,
            )
