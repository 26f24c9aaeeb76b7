"""Generation with transformers: any architecture, and the reference for other engines."""

import copy
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from audition.checkpoints.architectures import is_served_whole
from audition.checkpoints.source import FolderSource, read_json
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.prompts.thoughts import Start
from audition.schemas.spec import GenerationParams
from audition.serving.engine import OnText, Sample
from audition.serving.loading import load_model
from audition.serving.memory import samples_at_once
from audition.serving.sampler import Logits, Step, draw_samples
from audition.settings.pipeline import Serving
from audition.system.gpus import Device


class TransformersEngine:
    name = "transformers"
    concurrency = 1  # one request already uses every core

    def __init__(
        self, folder: Path, tokenizer: ChatTokenizer, serving: Serving, device: Device = "cpu"
    ) -> None:
        self._device = device
        whole = is_served_whole(read_json(FolderSource(folder), "config.json"))
        auto_class = "AutoModelForImageTextToText" if whole else "AutoModelForCausalLM"
        self._model = load_model(auto_class, folder, "model", device)
        self._tokenizer = tokenizer
        can_skip = "logits_to_keep" in inspect.signature(self._model.forward).parameters
        self._last_only = {"logits_to_keep": 1} if can_skip else {}
        # A recurrent layer has no keys, and its state does not grow.
        keys = [getattr(layer, "keys", None) for layer in self._read([0])[0].layers]
        kv_bytes = 2 * sum(tensor.nbytes for tensor in keys if tensor is not None)
        self._slots = serving.kv_cache_mb * 10**6 // max(1, kv_bytes)

    def generate(
        self,
        prompt: Sequence[int],
        params: GenerationParams,
        seed: int | None,
        on_text: OnText | None = None,
        start: Start = Start.REPLY,
    ) -> list[Sample]:
        import torch

        at_once = samples_at_once(self._slots, len(prompt), params, shared_prompt=False)
        cache, first = self._read(prompt)

        def begin() -> Step:
            return self._steps_from(cache if at_once == params.best_of else copy.deepcopy(cache))

        with torch.inference_mode():
            replies = draw_samples(
                self._tokenizer, prompt, params, seed, first, begin, at_once, on_text, start
            )
        return [reply.sample for reply in replies]

    def _read(self, prompt: Sequence[int]) -> tuple[Any, Logits]:
        import torch

        with torch.inference_mode():
            tokens = torch.tensor([prompt], device=self._device)
            output = self._model(tokens, use_cache=True, **self._last_only)
        return output.cache, _last_logits(output)[0]

    def _steps_from(self, cache: Any) -> Step:
        import torch

        rows: dict[int, int] = {}  # each sample's, in the batch. All start from the prompt's

        def step(newest: dict[int, int]) -> Logits:
            nonlocal rows
            kept = {number: row for row, number in enumerate(newest)}
            if kept != rows:
                order = [rows.get(number, 0) for number in newest]
                cache.reorder_cache(torch.tensor(order, device=self._device))
            rows = kept
            tokens = torch.tensor(list(newest.values()), device=self._device)[:, None]
            return _last_logits(self._model(tokens, cache=cache, use_cache=True))

        return step


def _last_logits(output: Any) -> Logits:
    logits: Logits = output.logits[:, -1].float().cpu().numpy()
    return logits
