"""The style of the two replies in a vote, from wherever its file keeps them."""

import ast
import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from audition.arena.vote_formats import UNSEEN, NoVote
from audition.errors import InputError
from audition.inputs.spelling import plain_word
from audition.schemas.style import Style, style_of

WANTED_REPLIES = (
    "left_reply and right_reply, response_a and response_b, conversation_a and conversation_b, "
    "Chatbot Arena's conv_metadata or Open WebUI's snapshot"
)

_NO_REPLIES = "whose replies are not in the file"
_COUNTS = ("sum_assistant_{}_tokens", "header_count_{}", "list_count_{}", "bold_count_{}")
# What a model thought first is folded away, and is no part of the reply that was voted on.
_THOUGHTS = (("<think>", "</think>"), ('<details type="reasoning"', "</details>"))

Counts = tuple[int, ...]  # the left reply's `Style`, and then the right's


class StyleSource(NamedTuple):
    columns: tuple[str, ...]
    counts: Callable[[Sequence[Any]], Sequence[Counts]]  # for each of the row's votes


def style_source(headings: Collection[str]) -> StyleSource | None:
    found = (each for each in _SOURCES if all(plain_word(c) in headings for c in each.columns))
    return next(found, None)


def _replies(cells: Sequence[Any]) -> Sequence[Counts]:
    return [_short_style(str(cells[0])) + _short_style(str(cells[1]))]


def _style(text: str) -> Style:
    return style_of(UNSEEN.sub("", text))


_short_style = lru_cache(maxsize=1024)(_style)


def _total(replies: Sequence[str]) -> Counts:
    """Over the turns of a chat, as LMArena adds them up."""
    styles = [_style(_without_thoughts(reply)) for reply in replies or [""]]
    return tuple(map(sum, zip(*styles, strict=True)))


def _without_thoughts(reply: str) -> str:
    for start, end in _THOUGHTS:
        if reply.lstrip().startswith(start):
            return reply.partition(end)[2]
    return reply


def _parsed(cell: object) -> Any:
    """A CSV cell holds a list or an object as JSON, or as pandas prints it. Else it stays text."""
    if isinstance(cell, str) and (text := UNSEEN.sub("", cell).strip()).startswith(("[", "{")):
        text = text.replace("\N{NO-BREAK SPACE}", " ")
        with suppress(ValueError, RecursionError):
            return json.loads(text, strict=False)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(text.replace("}\n {", "}, {"))  # NumPy prints no commas
    return cell


def _turns(cell: object) -> list[str] | None:
    """The model's side of a list of replies or of messages, or None if it is neither."""
    turns = _parsed(cell)
    if not isinstance(turns, list) or not all(map(_is_a_turn, turns)):
        return None
    return [
        _text(turn.get("content") if isinstance(turn, dict) else turn)
        for turn in turns
        if not isinstance(turn, dict) or str(turn.get("role")).strip().lower() == "assistant"
    ]


def _is_a_turn(value: object) -> bool:
    return "role" in value if isinstance(value, dict) else isinstance(value, str | None)


def _text(content: object) -> str:
    if isinstance(content, list):  # parts, of which some are pictures
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    return "" if content is None else str(content)


def _responses(cells: Sequence[Any]) -> Sequence[Counts]:
    left, right = ([str(cell)] if (turns := _turns(cell)) is None else turns for cell in cells)
    return [_total(left) + _total(right)]


def _conversations(cells: Sequence[Any]) -> Sequence[Counts]:
    if "" in cells:
        raise NoVote(_NO_REPLIES)
    left, right = map(_turns, cells)
    if left is None or right is None:
        raise InputError("a conversation is no list of messages. Save the votes as JSON Lines.")
    return [_total(left) + _total(right)]


def _metadata(cells: Sequence[Any]) -> Sequence[Counts]:
    """Chatbot Arena's largest release has no text, but these counts of it."""
    if not (metadata := _parsed(cells[0])):
        raise NoVote(_NO_REPLIES)
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        given = (metadata[name.format(side)] for side in "ab" for name in _COUNTS)
        # Headers are counted by level, and lists and bold text by their marks.
        kinds = (each.values() if isinstance(each, dict) else [each] for each in given)
        counts = tuple(sum(int(count or 0) for count in each) for each in kinds)
        if all(0 <= count < 2**31 for count in counts):
            return [counts]
    names = ", ".join(name.format("a") for name in _COUNTS)
    raise InputError(f"its conv_metadata should have the counts {names}, and the same for b.")


def _snapshot(cells: Sequence[Any]) -> Sequence[Counts]:
    """Open WebUI stores the chat as a tree. Siblings are the other answers to one message."""
    snapshot, rated = _parsed(cells[0]), cells[1]
    try:
        messages = snapshot["chat"]["chat"]["history"]["messages"]
        answers = messages[messages[rated]["parentId"]]["childrenIds"]
        styles = {each: _total([_text(messages[each]["content"])]) for each in answers}
        return [styles[rated] + styles[each] for each in answers if each != rated]
    except (KeyError, TypeError):
        raise NoVote(_NO_REPLIES) from None


def counts_for(source: StyleSource, cells: Sequence[Any], votes: int) -> list[int]:
    if len(counts := source.counts(cells)) != votes:
        raise NoVote(_NO_REPLIES)
    return [count for each in counts for count in each]


_SOURCES = (
    StyleSource(("left_reply", "right_reply"), _replies),
    StyleSource(("response_a", "response_b"), _responses),
    StyleSource(("conversation_a", "conversation_b"), _conversations),
    StyleSource(("messages_a", "messages_b"), _conversations),
    StyleSource(("full_conversation_a", "full_conversation_b"), _conversations),
    StyleSource(("conv_metadata",), _metadata),
    StyleSource(("snapshot", "meta.message_id"), _snapshot),
)
