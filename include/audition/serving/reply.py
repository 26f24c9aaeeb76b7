"""A reply as it grows, where it stops, and how much of it may be shown."""

from audition.checkpoints.tokenizer import ChatTokenizer
from audition.schemas.spec import GenerationParams
from audition.serving.engine import OnText, Sample


class Reply:
    def __init__(
        self, tokenizer: ChatTokenizer, params: GenerationParams, on_text: OnText | None = None
    ) -> None:
        self.ids: list[int] = []
        self.finished = False
        self._text = ""
        self._tokens = 0
        self._shown = 0  # characters
        self._tokenizer = tokenizer
        self._params = params
        self._on_text = on_text
        self._stop_ids = tokenizer.stop_ids(params.stopping_words)

    def append(self, token: int) -> None:
        self.ids.append(token)
        if token in self._stop_ids:
            self._tokens += 1
            self.finish()
        else:
            # A character may span several tokens; until its last, it decodes as U+FFFD.
            decoded = self._tokenizer.decode(self.ids).rstrip("\ufffd")
            self.append_text(decoded[len(self._text) :])

    def append_text(self, text: str) -> None:
        """What one token adds. Earlier text never changes, since it may have been shown."""
        known = len(self._text)
        self._text += text
        self._tokens += 1
        self.finished = self._tokens >= self._params.max_output_tokens
        if self._tokens > self._params.min_output_tokens:
            # Only a word that this token completes counts: earlier ones were below the minimum.
            found = (
                self._text.find(word, max(0, known - len(word) + 1))
                for word in self._params.stopping_words
            )
            if stops := [position for position in found if position >= 0]:
                self._text, self.finished = self._text[: min(stops)], True
        self._show()

    def finish(self) -> None:
        self.finished = True
        self._show()

    @property
    def sample(self) -> Sample:
        return Sample(self._text, self._tokens)

    def _show(self) -> None:
        if self._on_text is None:
            return
        end = len(self._text) if self.finished else self._start_of_a_possible_stop()
        piece, self._shown = self._text[self._shown : end], end
        if piece:
            self._on_text(piece)

    def _start_of_a_possible_stop(self) -> int:
        for start in range(self._shown, len(self._text)):
            tail = self._text[start:]
            if any(word.startswith(tail) for word in self._params.stopping_words):
                return start
        return len(self._text)
