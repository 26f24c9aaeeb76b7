"""Ranking candidate replies with a sequence classifier."""

import copy
import threading
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest
from audition.schemas.formatter import Formatter
from audition.serving.loading import load_model
from audition.serving.work_clock import holding

_JOIN_TOKENS = 4  # separators, or a token that changes where context and reply meet


class RewardModel:
    def __init__(self, folder: Path) -> None:
        self._model = load_model("AutoModelForSequenceClassification", folder, "reward model")
        self._tokenizer = ChatTokenizer(FolderSource(folder))
        config = self._model.config
        lengths = (
            getattr(config, "max_position_embeddings", None),
            self._tokenizer.settings.get("model_max_length"),
        )
        self._length = min((n for n in lengths if isinstance(n, int)), default=512)
        # Encoders are trained on (context, reply) pairs, causal models on one running text.
        backend = self._tokenizer.backend
        self._pairs = backend.num_special_tokens_to_add(is_pair=True) >= 3
        self._typed = self._pairs and getattr(config, "type_vocab_size", 0) > 1
        if not self._pairs:
            # Nothing is padded, so score the last token, even where the pad token is also EOS.
            config.pad_token_id = None
        self._causal = not self._pairs and self._reads_only_backwards()
        self._busy = threading.Lock()  # one request already uses every core

    def score(
        self, chat: ChatRequest, replies: Sequence[str], formatter: Formatter, max_input_tokens: int
    ) -> tuple[str, list[float]]:
        """The context that the replies were scored in, and their scores."""
        tokenizer = self._tokenizer
        distinct = {
            reply: self._at_most_half(tokenizer.escape_special_tokens(reply)) for reply in replies
        }
        # The context gives way to the longest reply, so all are scored after the same text.
        room = self._length - max(map(tokenizer.count, distinct.values())) - _JOIN_TOKENS
        context = render(chat, formatter, tokenizer, min(room, max_input_tokens))
        with holding(self._busy):
            scores = dict(zip(distinct, self._score(context, list(distinct.values())), strict=True))
        return context, [scores[reply] for reply in replies]

    def _at_most_half(self, reply: str) -> str:
        starts = self._tokenizer.starts(reply)
        return reply[: starts[self._length // 2]] if len(starts) > self._length // 2 else reply

    def _score(self, context: str, replies: list[str]) -> list[float]:
        if self._pairs:
            pairs = [self._tokenizer.encode_pair(context, reply) for reply in replies]
            return [_reward(self._run(ids, types if self._typed else None)) for ids, types in pairs]
        texts = [self._tokenizer.encode(f"{context} {reply}") for reply in replies]
        if self._causal and len(texts) > 1:
            return self._score_together(texts)
        return [_reward(self._run(ids)) for ids in texts]

    def _score_together(self, texts: list[list[int]]) -> list[float]:
        """What the texts have in common is read once.

        That is found in tokens, since one may span the end of the context and a reply's start.
        """
        columns = zip(*(ids[:-1] for ids in texts), strict=False)
        shared = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, columns)))
        cache = self._run(texts[0][:shared], use_cache=True).cache if shared else None
        return [
            _reward(self._run(ids[shared:], cache=copy.deepcopy(cache), use_cache=True))
            for ids in texts
        ]

    def _reads_only_backwards(self) -> bool:
        """Tried, since a config does not say whether a context can be read without its reply."""
        texts = [
            self._tokenizer.encode(f"Is it raining? {reply}") for reply in ("Yes.", "Not now.")
        ]
        try:
            together = self._score_together(texts)
        except (AttributeError, RuntimeError, TypeError, ValueError):
            return False
        alone = [_reward(self._run(ids)) for ids in texts]
        return bool(np.allclose(together, alone, rtol=1e-4, atol=1e-4))

    def _run(self, ids: list[int], types: list[int] | None = None, **options: Any) -> Any:
        import torch

        if types:
            options["token_type_ids"] = torch.tensor([types])
        with torch.inference_mode():
            return self._model(input_ids=torch.tensor([ids]), **options)


def _reward(output: Any) -> float:
    logits = output.logits[0]
    if len(logits) == 1:
        return float(logits[0])
    # With several labels, the last is the good one: its log-odds.
    return float(logits[-1] - logits[:-1].logsumexp(0))
