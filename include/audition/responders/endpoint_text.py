"""Holding an endpoint's text to the submission's limits, whatever its server made of them."""

import re

from audition.errors import UNSTORABLE
from audition.responders.endpoint_request import BYTES_PER_TOKEN, echoes_of
from audition.schemas.chat import ChatRequest
from audition.schemas.endpoint import EndpointSpec
from audition.schemas.spec import GenerationParams

_SHORTEST_REAL_KEY = 12  # servers that check none are given a word, such as "none" or "ollama"
# Punctuation that follows a word directly, and scripts that put no space between words.
_NEEDS_NO_SPACE = re.compile(
    r"[.,;:!?)\]'\u2019\u201d\u2026\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef]"
)


class ReplyText:
    """A sample as it grows. It ends at a stopping word, or where it is too long."""

    def __init__(
        self,
        endpoint: EndpointSpec,
        params: GenerationParams,
        key: str,
        chat: ChatRequest | None = None,
    ) -> None:
        # So a server that echoes the key cannot put it into a record.
        self._stops = (*params.stopping_words, *([key] if len(key) >= _SHORTEST_REAL_KEY else []))
        # The server's own limit comes first, unless that had room for reasoning or was ignored.
        slack = 1 if endpoint.reasoning_tokens else 2
        self._longest = params.max_output_tokens * BYTES_PER_TOKEN * slack
        self._text = ""
        self._ended = False
        self._echoes = echoes_of(chat) if chat else []
        self._held = ""  # it may yet turn out to be an echo
        self._follows_a_word = bool(chat and chat.prefill[-1:].strip())
        self._gap = ""  # between the prefill and the text

    def add(self, piece: str) -> None:
        if self._ended:
            return
        if not self._text:
            piece = self._after_echoes(piece)
        # A line break before the first word stops nothing.
        text = (self._text + UNSTORABLE.sub("\ufffd", piece)).lstrip()
        ends = [at for stop in self._stops if (at := text.find(stop)) >= 0]
        self._ended = bool(ends) or len(text) >= self._longest + max(
            map(len, self._stops), default=0
        )
        self._text = text[: min(ends, default=None)]

    @property
    def whole(self) -> str:
        return self._joined(self._text)

    @property
    def certain(self) -> str:
        """As much as no later piece can take back."""
        text = self._text
        if not self._ended:
            earliest = max(len(text) - max(map(len, self._stops), default=0), 0)
            starts = range(earliest, len(text))
            open_ = (at for at in starts if any(s.startswith(text[at:]) for s in self._stops))
            text = text[: next(open_, None)]
        return self._joined(text)

    def _after_echoes(self, piece: str) -> str:
        text, repeated = self._held + piece, False
        self._held = text
        for echo in self._echoes:
            start = text.lstrip()
            if echo.startswith(start):
                return ""
            if repeated := start.startswith(echo):
                text = start.removeprefix(echo)
        if not text.strip():
            return ""
        self._held = ""
        # A server starts a message without a space, unless it wrote the prefill again first.
        spaced = text[0].isspace() or not (repeated or _NEEDS_NO_SPACE.match(text))
        self._gap = " " if self._follows_a_word and spaced else ""
        return text

    def _joined(self, text: str) -> str:
        return (self._gap + text[: self._longest]).rstrip()
