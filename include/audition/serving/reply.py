"""A reply as it grows, where it stops, and how much of it may be shown."""

from audition.checkpoints.tokenizer import ChatTokenizer
from audition.prompts.thoughts import Start, ThoughtFilter
from audition.schemas.spec import GenerationParams
from audition.serving.engine import OnText, Sample


class Reply:
    """Think blocks count towards its tokens. They are no part of its text, and stop nothing."""

    def __init__(
        self,
        tokenizer: ChatTokenizer,
        params: GenerationParams,
        on_text: OnText | None = None,
        start: Start = Start.REPLY,
    ) -> None:
        self.ids: list[int] = []
        self.finished = False
        self._filter = ThoughtFilter(start)
        self._text = ""
        self._tokens = 0
        self._decoded = 0  # characters
        self._searched = ""  # for stopping words
        self._shown = ""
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
            decoded = self._tokenizer.decode_after_a_word(self.ids).rstrip("\ufffd")
            self.append_text(decoded[self._decoded :])

    def append_text(self, text: str) -> None:
        """What one token adds."""
        self._decoded += len(text)
        self._tokens += 1
        self._filter.add(text)
        if self._tokens >= self._params.max_output_tokens:
            self.finish()
        elif not self._filter.undecided:
            self._update()
        elif self._tokens <= self._params.min_output_tokens:
            self._searched = self._filter.text

    def finish(self) -> None:
        if not self.finished:
            self.finished = True
            self._filter.finish()
            self._update()

    @property
    def sample(self) -> Sample:
        return Sample(self._text, self._tokens)

    @property
    def has_thought(self) -> bool:
        return self._filter.has_thought

    def _update(self) -> None:
        self._text = text = self._filter.text
        if self._tokens > self._params.min_output_tokens:
            # Only a word that the new text completes counts: earlier ones were below the minimum.
            known = len(self._searched) if text.startswith(self._searched) else 0
            found = (
                text.find(word, max(0, known - len(word) + 1))
                for word in self._params.stopping_words
            )
            if stops := [position for position in found if position >= 0]:
                self._text, self.finished = text[: min(stops)], True
        self._searched = text
        self._show()

    def _show(self) -> None:
        if self._on_text is None:
            return
        start = len(self._shown) if self._text.startswith(self._shown) else 0
        end = len(self._text) if self.finished else self._start_of_a_possible_stop(start)
        self._shown = self._text[:end]
        if piece := self._shown[start:]:
            self._on_text(piece)

    def _start_of_a_possible_stop(self, earliest: int) -> int:
        for start in range(earliest, len(self._text)):
            tail = self._text[start:]
            if any(word.startswith(tail) for word in self._params.stopping_words):
                return start
        return len(self._text)
