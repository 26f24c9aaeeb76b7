"""A chat and its replies as a reward model reads them, whether it is served or being trained."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from audition.checkpoints.reward_format import recorded_format
from audition.checkpoints.source import FolderSource
from audition.checkpoints.tokenizer import ChatTokenizer
from audition.errors import InputError
from audition.prompts.rendering import render
from audition.schemas.chat import ChatRequest
from audition.schemas.formatter import Formatter
from audition.serving.classifier_passes import Group, Text

_JOIN_TOKENS = 4  # separators, or a token that changes where context and reply meet


class RewardText:
    def __init__(self, folder: Path, config: Any) -> None:
        """`config` is the loaded model's."""
        self.tokenizer = ChatTokenizer(FolderSource(folder))
        lengths = (
            getattr(config, "max_position_embeddings", None),
            self.tokenizer.settings.get("model_max_length"),
        )
        self._length = min((n for n in lengths if isinstance(n, int)), default=512)
        # Encoders are trained on (context, reply) pairs, causal models on one running text.
        self._pairs = self.tokenizer.backend.num_special_tokens_to_add(is_pair=True) >= 3
        self._typed = self._pairs and getattr(config, "type_vocab_size", 0) > 1
        self._format = recorded_format(config.to_dict())
        trained_on = self._format.reply_tokens if self._format else self._length
        self._reply_tokens = min(self._length // 2, trained_on)

    def build(
        self, chat: ChatRequest, replies: Sequence[str], formatter: Formatter, max_input_tokens: int
    ) -> tuple[str, Group]:
        """The context, and the model's input for each reply.

        A model that records the format of its training gets that, whatever a submission asks for.
        A reply is scored with its prefill, since a reward model is trained on whole replies.
        """
        prefill, chat = self._end_of(chat.prefill), chat.model_copy(update={"prefill": ""})
        escape = self.tokenizer.escape_special_tokens
        cut = [self._shortened(escape(prefill + each)) for each in replies]
        # The context gives way to the longest reply, so all are scored after the same text.
        room = self._length - max(map(self.tokenizer.count, cut)) - _JOIN_TOKENS
        context = self._context(chat, formatter, room, max_input_tokens)
        return context, self.encode(context, cut)

    def encode(self, context: str, replies: Sequence[str]) -> Group:
        if not self._pairs:
            return [Text(self.tokenizer.encode(f"{context} {reply}")) for reply in replies]
        pairs = (self.tokenizer.encode_pair(context, reply) for reply in replies)
        return [Text(ids, types if self._typed else None) for ids, types in pairs]

    def _context(self, chat: ChatRequest, formatter: Formatter, room: int, limit: int) -> str:
        if not (own := self._format):
            return render(chat, formatter, self.tokenizer, min(room, limit))
        with suppress(InputError):  # long names alone may fill so short a context
            return render(chat, own.formatter, self.tokenizer, min(room, own.context_tokens))
        return render(chat, own.formatter, self.tokenizer, room)

    def _shortened(self, reply: str) -> str:
        starts, most = self.tokenizer.starts(reply), self._reply_tokens
        return reply[: starts[most]] if len(starts) > most else reply

    def _end_of(self, prefill: str) -> str:
        """So much as leaves room for the words in which the replies differ."""
        starts, most = self.tokenizer.starts(prefill), max(self._reply_tokens // 2, 1)
        return prefill[starts[-most] :].lstrip() if len(starts) > most else prefill
