"""Think blocks: the reasoning that some models write before a reply, which no user should see."""

import re
from collections.abc import Iterable
from enum import Enum, auto

_NAMES = ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think", "longcat_think")
CLOSING_TAGS = {
    **{f"<{name}>": f"</{name}>" for name in _NAMES},
    "[THINK]": "[/THINK]",  # Magistral
    "<|channel>": "<channel|>",  # Gemma 4
    "<|channel|>analysis": "<|channel|>final<|message|>",  # gpt-oss
    "<|channel|>commentary": "<|channel|>final<|message|>",
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|inner_prefix|>": "<|inner_suffix|>",  # Apertus
    "◁think▷": "◁/think▷",  # Kimi-VL
}
"""By the tag that opens the block."""

_TAGS = (*CLOSING_TAGS, *CLOSING_TAGS.values())
_UNFINISHED = frozenset(tag[:length] for tag in _TAGS for length in range(1, len(tag)))
_LONGEST = max(map(len, _TAGS))
# What stands on each side of a tag that a sentence mentions: a word and a space, or a quote.
_BEFORE_A_MENTION = re.compile(r"""(?:[\w,] |(?<!\S)[`"'(\u201c])\Z""")
_AFTER_A_MENTION = re.compile(r"""[ `"').,?!\u201d]""")


def _any_of(tags: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, tags)))


OPENING, CLOSING, TAG = _any_of(CLOSING_TAGS), _any_of(CLOSING_TAGS.values()), _any_of(_TAGS)


class Start(Enum):
    """What a model's output begins with."""

    REPLY = auto()
    THOUGHT = auto()  # the prompt opened the block
    EITHER = auto()  # its own template opens the block, so it may think without an opening tag


def start_after(text: str, otherwise: Start = Start.REPLY) -> Start:
    """`text` ends the prompt. Its last tag decides."""
    tags = TAG.findall(text)
    if not tags:
        return otherwise
    return Start.THOUGHT if tags[-1] in CLOSING_TAGS else Start.REPLY


def closed(text: str) -> str:
    """With any block that it leaves open closed, as templates write it when thinking is off."""
    if start_after(text) is Start.REPLY:
        return text
    return f"{text.rstrip()}\n\n{CLOSING_TAGS[OPENING.findall(text)[-1]]}\n\n"


def closes_a_thought(text: str) -> bool:
    return start_after(text, Start.EITHER) is Start.REPLY


def is_part_of_a_tag(token: str) -> bool:
    return any(token in tag for tag in _TAGS)


class ThoughtFilter:
    """A model's output as it grows, less its think blocks."""

    def __init__(self, start: Start = Start.REPLY) -> None:
        self.text = ""  # it only grows, unless a closing tag shows that it was a thought
        self.undecided = start is Start.EITHER
        self.has_thought = self._thinking = start is Start.THOUGHT
        self._awaited: list[str] = []  # closing tags, the outermost first
        self._mention: list[str] = []  # an opening tag inside a sentence, and what has followed it
        self._after_tag = False
        self._pending = ""  # what may be the start of a tag

    def add(self, piece: str) -> None:
        rest, done = self._pending + piece, 0
        for tag in TAG.finditer(rest):
            self._say(rest[done : tag.start()])
            (self._open if tag[0] in CLOSING_TAGS else self._close)(tag[0])
            done = tag.end()
        starts = range(max(done, len(rest) - _LONGEST), len(rest))
        held = next((at for at in starts if rest[at:] in _UNFINISHED), len(rest))
        self._say(rest[done:held])
        self._pending = rest[held:]

    def finish(self) -> None:
        """A block that is still open was cut off, and is dropped, unless it was only mentioned."""
        self._say(self._pending)
        if _AFTER_A_MENTION.match("".join(self._mention[1:])):
            self.text += "".join(self._mention)
        self._pending, self._mention, self.undecided = "", [], False

    def _open(self, tag: str) -> None:
        if self._mention or (not self._thinking and self._in_a_sentence()):
            self._mention.append(tag)
        if CLOSING_TAGS[tag] not in self._awaited:
            self._awaited.append(CLOSING_TAGS[tag])
        self._switch(thinking=True)

    def _close(self, tag: str) -> None:
        if tag in self._awaited[1:]:  # of another block inside this one
            self._awaited.remove(tag)
        elif not self._thinking and self._in_a_sentence():
            self._say(tag)
            return
        else:
            self.text = self.text if self._thinking else ""
            self._awaited = []
            self._switch(thinking=False)
        self._mention = []

    def _switch(self, *, thinking: bool) -> None:
        self.text = "" if self.text.isspace() else self.text
        self._thinking, self.has_thought = thinking, True
        self._after_tag, self.undecided = True, False

    def _in_a_sentence(self) -> bool:
        return bool(_BEFORE_A_MENTION.search(self.text[-2:]))

    def _say(self, text: str) -> None:
        if self._thinking:
            if self._mention:
                self._mention.append(text)
            return
        # The line breaks that follow a block would end the reply, as its stopping word.
        if self._after_tag and not self.text[-1:].strip():
            text = text.lstrip()
        self._after_tag = self._after_tag and not text
        self.text += text


def without_thoughts(text: str) -> str:
    kept = ThoughtFilter()
    kept.add(text)
    kept.finish()
    return kept.text
