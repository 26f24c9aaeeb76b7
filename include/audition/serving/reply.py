"""A reply as it grows, and where it stops."""

from audition.checkpoints.tokenizer import ChatTokenizer
from audition.schemas.spec import GenerationParams
from audition.serving.engine import Sample


class Reply:
    def __init__(self, tokenizer: ChatTokenizer, params: GenerationParams) -> None:
        self.ids: list[int] = []
        self.finished = False
        self._text = ""
        self._tokenizer = tokenizer
        self._params = params
        self._stop_ids = tokenizer.stop_ids(params.stopping_words)

    def append(self, token: int) -> None:
        self.ids.append(token)
        if token in self._stop_ids:
            self.finished = True
            return
        known = len(self._text)
        # A character may span several tokens; until its last, it decodes as U+FFFD.
        self._text = self._tokenizer.decode(self.ids).rstrip("\ufffd")
        self.finished = len(self.ids) >= self._params.max_output_tokens
        if len(self.ids) > self._params.min_output_tokens:
            # Only a word that this token completes counts: earlier ones were below the minimum.
            found = (
                self._text.find(word, max(0, known - len(word) + 1))
                for word in self._params.stopping_words
            )
            if stops := [position for position in found if position >= 0]:
                self._text, self.finished = self._text[: min(stops)], True

    @property
    def sample(self) -> Sample:
        return Sample(self._text, len(self.ids))
