"""Fine-tuning a sequence classifier with the pairwise logistic loss."""

import logging
import math
import random
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from audition.checkpoints.reward_format import CONFIG_KEY, RewardFormat, recorded_format
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer_files import copy_tokenizer
from audition.errors import InputError
from audition.rewards.accuracy import AS_SERVED
from audition.rewards.examples import Example, Pair, Thumb, pairs_in
from audition.schemas.formatter import Formatter
from audition.schemas.training import StepsDone
from audition.serving.classifier_passes import Group, batches, rewards_of, run_classifier
from audition.serving.loading import load_weights
from audition.serving.reward_text import RewardText
from audition.settings.rewards import RewardTraining
from audition.system.gpus import Device

log = logging.getLogger(__name__)

Comparison = Pair | tuple[Thumb, Thumb]  # the better first

# A step is taken in passes of this size, so that memory does not follow the batch's.
_PASS_TOKENS = {"cpu": 1024, "cuda": 4096}
# One epoch is enough for so many examples. Fewer are repeated, to take about as many steps.
_ENOUGH_EXAMPLES, _MOST_EPOCHS = 900, 4
_DECAY_SHARE = 0.25  # of the steps, at the end, so that the last batches do not decide the model
_PROGRESS_SECONDS = 15


def comparisons(examples: Sequence[Example], chance: random.Random) -> list[Comparison]:
    """One epoch's, shuffled. A thumb up meets a thumb down of any chat, so one loss serves both."""
    thumbs = [each for each in examples if isinstance(each, Thumb)]
    chance.shuffle(thumbs)
    ups, downs = ([each for each in thumbs if each.up is up] for up in (True, False))
    matched = islice(zip(cycle(ups), cycle(downs), strict=False), len(thumbs) // 2)
    found: list[Comparison] = [*pairs_in(examples), *matched]
    chance.shuffle(found)
    return found


def epochs_for(examples: Sequence[Example], options: RewardTraining) -> int:
    return options.epochs or max(1, min(_ENOUGH_EXAMPLES // len(examples), _MOST_EPOCHS))


class Trainer:
    def __init__(self, base: Path, options: RewardTraining, device: Device) -> None:
        """`base` is a tensorized reward model."""
        import torch

        self._base, self._options, self._device = base, options, device
        model = load_weights(
            "AutoModelForSequenceClassification", base, "reward model", torch.float32
        )
        earlier = recorded_format(model.config.to_dict())
        reads = RewardFormat(
            formatter=earlier.formatter if earlier else Formatter(),
            context_tokens=options.context_tokens,
            reply_tokens=options.reply_tokens,
        )
        setattr(model.config, CONFIG_KEY, reads.model_dump())
        self._model, self._text = model.eval().to(device), RewardText(base, model.config)
        self._pad_token_id = getattr(model.config, "pad_token_id", None)

    def texts(self, comparison: Comparison) -> Group:
        if isinstance(comparison, Pair):
            replies = [comparison.chosen, comparison.rejected]
            return self._text.build(comparison.chat, replies, *AS_SERVED)[1]
        return [self._text.build(each.chat, [each.reply], *AS_SERVED)[1][0] for each in comparison]

    def scores(self, groups: Sequence[Group]) -> Any:
        """A tensor with a row for each comparison: the better's score, and the worse's."""
        output = run_classifier(self._model, [text for group in groups for text in group])
        return rewards_of(output).view(-1, 2)

    def fit(self, examples: Sequence[Example], epochs: int) -> None:
        import torch

        chance, size = random.Random(self._options.seed), self._options.batch_size
        queue = [each for _ in range(epochs) for each in comparisons(examples, chance)]
        steps = math.ceil(len(queue) / size)
        parameters = list(self._model.train().parameters())
        optimizer = torch.optim.AdamW(parameters, self._options.learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda done: min(1, (steps - done) / (steps * _DECAY_SHARE))
        )
        torch.manual_seed(self._options.seed)
        for step in _with_progress(steps):
            self._add_gradients(queue[step * size : (step + 1) * size])
            if not torch.nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
                raise InputError(
                    f"Training diverged at step {step + 1}. Lower reward_training.learning_rate, "
                    "or use another base."
                )
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        self._model.eval()

    def _add_gradients(self, batch: Sequence[Comparison]) -> None:
        from torch.nn.functional import logsigmoid

        groups = sorted(map(self.texts, batch), key=_padded_tokens)
        for part in batches(groups, _padded_tokens, _PASS_TOKENS[self._device]):
            better, worse = self.scores(part).unbind(1)
            (-logsigmoid(better - worse).sum() / len(batch)).backward()

    def save(self, folder: Path) -> None:
        self._model.config.pad_token_id = self._pad_token_id  # a decoder's passes change it
        self._model.save_pretrained(folder)
        list(copy_tokenizer(FolderSource(self._base), self._model.config.to_dict(), folder))


def _padded_tokens(group: Group) -> int:
    return len(group) * max(len(text.ids) for text in group)


def _with_progress(steps: int) -> Iterator[int]:
    start = reported = time.monotonic()
    for step in range(steps):
        if step and (now := time.monotonic()) - reported > _PROGRESS_SECONDS:
            reported, left = now, (now - start) * (steps - step) / step
            log.info("%s", StepsDone(step, steps, round(left)))
        yield step
