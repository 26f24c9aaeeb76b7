"""Generation with transformers: any architecture, and the reference for other engines."""

import inspect
from collections.abc import Sequence
from pathlib import Path

from audition.checkpoints.tokenizer import ChatTokenizer
from audition.schemas.spec import GenerationParams
from audition.serving.engine import OnText, Sample
from audition.serving.loading import load_model
from audition.serving.sampler import Logits, draw_samples


class TransformersEngine:
    name = "transformers"
    concurrency = 1  # one request already uses every core

    def __init__(self, folder: Path, tokenizer: ChatTokenizer) -> None:
        self._model = load_model("AutoModelForCausalLM", folder, "model")
        self._tokenizer = tokenizer
        can_skip = "logits_to_keep" in inspect.signature(self._model.forward).parameters
        self._last_only = {"logits_to_keep": 1} if can_skip else {}

    def generate(
        self,
        prompt: Sequence[int],
        params: GenerationParams,
        seed: int | None,
        on_text: OnText | None = None,
    ) -> list[Sample]:
        import torch

        # Each unfinished sample's row in the batch. All start from the prompt's one row.
        rows = dict.fromkeys(range(params.best_of), 0)

        def step(newest: dict[int, int]) -> Logits:
            nonlocal rows
            kept = {number: row for row, number in enumerate(newest)}
            if kept != rows:
                cache.reorder_cache(torch.tensor([rows[number] for number in newest]))
            rows = kept
            tokens = torch.tensor(list(newest.values()))[:, None]
            logits: Logits = self._model(tokens, cache=cache, use_cache=True).logits[:, -1].numpy()
            return logits

        with torch.inference_mode():
            output = self._model(torch.tensor([prompt]), use_cache=True, **self._last_only)
            cache, first = output.cache, output.logits[0, -1].numpy()
            return draw_samples(self._tokenizer, prompt, params, seed, first, step, on_text)
