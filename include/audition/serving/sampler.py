"""Choosing the next token, with vLLM's meaning for every parameter."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from audition.checkpoints.tokenizer import ChatTokenizer
from audition.prompts.thoughts import Start
from audition.schemas.spec import GenerationParams
from audition.serving.engine import OnText
from audition.serving.reply import Reply
from audition.serving.work_clock import current_clock

Logits = NDArray[np.float32]
# Given the newest token of each unfinished sample, by its number, it returns their rows of logits.
Step = Callable[[dict[int, int]], Logits]

_LOWEST_TEMPERATURE = 0.01


def draw_samples(
    tokenizer: ChatTokenizer,
    prompt: Sequence[int],
    params: GenerationParams,
    seed: int | None,
    first: Logits,
    begin: Callable[[], Step],
    at_once: int,
    on_text: OnText | None,
    start: Start,
) -> list[Reply]:
    """`best_of` replies from the logits after the prompt, in rounds that each `begin` from it."""
    sampler = Sampler(params, prompt, tokenizer.stop_ids(params.stopping_words))
    replies = [Reply(tokenizer, params, on_text, start) for _ in range(params.best_of)]
    rngs = np.random.default_rng(seed).spawn(params.best_of)
    for done in range(0, params.best_of, at_once):
        step, going = begin(), dict.fromkeys(range(params.best_of)[done : done + at_once], first)
        while going:
            current_clock().raise_if_abandoned()
            for number, logits in going.items():
                replies[number].append(sampler.pick(logits, replies[number].ids, rngs[number]))
            newest = {n: replies[n].ids[-1] for n in going if not replies[n].finished}
            going = dict(zip(newest, step(newest), strict=True)) if newest else {}
    return replies


def _best(scores: Logits, k: int) -> NDArray[np.intp]:
    """Best first. Each of k columns has a score as high as the bar, so few need sorting."""
    columns = min(len(scores), 8 * k)
    peaks = scores[: len(scores) // columns * columns].reshape(-1, columns).max(axis=0)
    ids = np.flatnonzero(scores >= np.sort(peaks)[-k:][0])
    return ids[np.argsort(-scores[ids], kind="stable")[:k]]


class Sampler:
    def __init__(
        self, params: GenerationParams, prompt: Sequence[int], stop_ids: Collection[int]
    ) -> None:
        self._params = params
        self._prompt = np.unique(np.asarray(prompt, dtype=np.int64))
        self._stop_ids = list(stop_ids)

    def pick(self, logits: Logits, generated: Sequence[int], rng: np.random.Generator) -> int:
        ids, probabilities = self.distribution(logits, generated)
        return int(rng.choice(ids, p=probabilities))

    def distribution(
        self, logits: Logits, generated: Sequence[int]
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The tokens that may come next, likeliest first, and their probabilities."""
        params = self._params
        scores = self._penalized(logits, generated)
        if params.temperature == 0:
            return np.array([scores.argmax()]), np.ones(1)
        ids = _best(scores, params.top_k)
        # Relative to the likeliest token, which is what min_p is measured against.
        temperature = max(params.temperature, _LOWEST_TEMPERATURE)
        weights = np.exp((scores[ids].astype(np.float64) - scores[ids[0]]) / temperature)
        weights = weights[(weights >= params.min_p) & (weights > 0)]
        likelier = np.cumsum(weights) - weights
        weights = weights[likelier < params.top_p * weights.sum()]
        return ids[: len(weights)], weights / weights.sum()

    def _penalized(self, logits: Logits, generated: Sequence[int]) -> Logits:
        params = self._params
        scores = logits.copy()
        ids, counts = np.unique(np.asarray(generated, dtype=np.int64), return_counts=True)
        if params.repetition_penalty != 1:
            seen = np.union1d(self._prompt, ids)
            scores[seen] *= np.where(
                scores[seen] > 0, 1 / params.repetition_penalty, params.repetition_penalty
            )
        scores[ids] -= params.frequency_penalty * counts + params.presence_penalty
        if len(generated) < params.min_output_tokens:
            scores[self._stop_ids] = -np.inf
        return scores
