"""A model's tokenizer, without the cost of importing transformers."""

import re
from collections.abc import Sequence
from typing import Any

from tokenizers import Tokenizer

from audition.checkpoints.language_model import text_config
from audition.checkpoints.source import Source, read_json, read_whole
from audition.errors import InputError
from audition.prompts.markup import MARKUP_TAG
from audition.prompts.thoughts import closes_a_thought, is_part_of_a_tag
from audition.schemas.formatter import Formatter

SETTINGS_FILES = ("special_tokens_map.json", "tokenizer_config.json", "generation_config.json")


class ChatTokenizer:
    def __init__(self, source: Source) -> None:
        document = read_whole(source, "tokenizer.json")
        try:
            self.backend = Tokenizer.from_buffer(document)
            self.backend.no_truncation()
            self.backend.no_padding()
            plain = self.backend.encode("a")
        except Exception as error:  # the library raises nothing narrower
            raise InputError(
                f"tokenizer.json in {source.name} is corrupt: {error!s:.200}."
            ) from None
        self._word = self.backend.encode("a", add_special_tokens=False).ids
        older, self.settings, generation = (read_json(source, file) for file in SETTINGS_FILES)
        config = read_json(source, "config.json")
        table = (config | text_config(config)).get("vocab_size")
        self._table = table if type(table) is int else self.backend.get_vocab_size()
        self.ids_without_embedding = max(0, self.backend.get_vocab_size() - self._table)
        added = self.backend.get_added_tokens_decoder()
        self.special = {token.content: id_ for id_, token in added.items() if token.special}
        longest_first = sorted(self.special, key=len, reverse=True)
        self._special_pattern = re.compile("|".join(map(re.escape, longest_first)) or r"(?!)")
        self._hidden = {id_ for token, id_ in self.special.items() if not is_part_of_a_tag(token)}

        ends = [self._id_of(settings.get("eos_token")) for settings in (self.settings, older)]
        for settings in (config, text_config(config), generation):
            value = settings.get("eos_token_id")
            ends += value if isinstance(value, list) else [value]
        self._eos = {id_ for id_ in ends if type(id_) is int}

        self._bos = None  # unless the model's input begins with one
        if plain.special_tokens_mask[:1] == [1]:
            self._bos = plain.ids[0]
        elif self.settings.get("add_bos_token") is True:
            self._bos = self._id_of((older | self.settings).get("bos_token"))

    def _id_of(self, token: Any) -> int | None:
        token = token.get("content") if isinstance(token, dict) else token
        return self.backend.token_to_id(token) if isinstance(token, str) else None

    def encode(self, text: str) -> list[int]:
        """The model's input: one BOS if it takes one, and no id past its embedding table."""
        ids = self.backend.encode(text, add_special_tokens=False).ids
        if self._bos is not None and ids[:1] != [self._bos]:
            ids.insert(0, self._bos)
        return [ids[place] for place in self._places_to_keep(ids)]

    def encode_pair(self, first: str, second: str) -> tuple[list[int], list[int]]:
        """The same for an encoder: ids, and their types."""
        pair = self.backend.encode(first, second)
        ids, types = pair.ids, pair.type_ids
        places = self._places_to_keep(ids)
        return [ids[place] for place in places], [types[place] for place in places]

    def _places_to_keep(self, ids: list[int]) -> list[int]:
        # A BOS that is also an EOS may end a turn, so it stays wherever it is not doubled.
        last = 1 if self._bos in self._eos else len(ids)
        return [
            place
            for place, id_ in enumerate(ids)
            if id_ < self._table and not (id_ == self._bos and 0 < place <= last)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        """Without special tokens, but for the tags that show where a think block is."""
        shown = [id_ for id_ in ids if id_ not in self._hidden]
        return str(self.backend.decode(shown, skip_special_tokens=False))

    def turn_ends(self, formatter: Formatter) -> list[str]:
        """The tokens that close the bot's turn, or if there are none, that open the user's."""
        # In gpt-oss they also part a thought from the reply, which then ends with an EOS.
        if "<|channel|>" in self.special and not closes_a_thought(formatter.response_template):
            return []
        closing = self._markup_tokens(formatter.bot_template.partition("{message}")[2])
        return closing or self._markup_tokens(formatter.user_template.partition("{message}")[0])[:1]

    def _markup_tokens(self, text: str) -> list[str]:
        # Fine-tunes often add a tag to the vocabulary without calling it special.
        found = re.findall(f"{self._special_pattern.pattern}|{MARKUP_TAG.pattern}", text)
        known = (token for token in found if self._id_of(token) is not None)
        return [token for token in known if token.strip() and not is_part_of_a_tag(token)]

    def decode_after_a_word(self, ids: Sequence[int]) -> str:
        """SentencePiece drops a text's first space, which a reply needs after a prefill."""
        return self.decode([*self._word, *ids]).removeprefix(self.decode(self._word))

    def stop_ids(self, stopping_words: Sequence[str]) -> set[int]:
        """Every EOS, and the stopping words that are special tokens or tags of one token."""
        tokens = (w for w in stopping_words if w in self.special or self._markup_tokens(w) == [w])
        ids = self._eos | set(map(self._id_of, tokens))
        return {id_ for id_ in ids if id_ is not None and 0 <= id_ < self._table}

    def count(self, text: str) -> int:
        return len(self.encode(text))

    def starts(self, text: str) -> list[int]:
        offsets = self.backend.encode(text, add_special_tokens=False).offsets
        return sorted({start for start, _ in offsets})

    def escape_special_tokens(self, text: str) -> str:
        # A space, so that the pieces around a removed token cannot join into another.
        return self._special_pattern.sub(" ", text)
