"""Reading a chat template's markup off its renderings, and writing that markup as a formatter.

The template is given messages that are markers. What stands between the markers is its markup.
"""

import re
from collections.abc import Callable, Sequence
from itertools import cycle

from pydantic import BaseModel, ValidationError

from audition.errors import InputError, list_problems
from audition.prompts import thoughts
from audition.schemas.formatter import MAX_TEMPLATE_LENGTH, Formatter, fill

RenderMessages = Callable[[list[dict[str, str]], bool], str]
"""Takes messages and `add_generation_prompt`. Raises `InputError` if the template refuses them."""

_SYSTEM, *_TURNS = (f"Marker{letter}Audition" for letter in "ABCDEF")
_MARKER = re.compile(r"(Marker[A-F]Audition)")
MARKUP_TAG = re.compile(r"<[^<>\s]{1,60}>|\[[^][\s]{1,60}\]")
_LEADING_TAG = re.compile(rf"\s*(?:{MARKUP_TAG.pattern})?\s*")
_BOT, _USER = "{bot_name}: {message}", "{user_name}: {message}"
_NAMES = {"bot_name": "Ines", "user_name": "Tom"}
# Longer than the chat of markers, and with characters that a template might escape.
_MEMORY, _PROMPT = 'Ines keeps the "old" lighthouse.\nShe is 60.', "A storm & a <knock>."
_HISTORY = ("Come in.", "Is it far?", "Two miles.\nBy café.", "Why?", "It's late.", "Good night!")


class Markup(BaseModel):
    """What a template writes around the messages of a chat in which the speakers alternate."""

    system_role: bool  # if not, the memory was given as the start of the first user message
    before_memory: str
    after_memory: str
    user_to_bot: str
    bot_to_user: str
    before_reply: str
    # How a chat ends when no reply is asked for, which tells where one turn ends.
    after_user: str
    after_bot: str

    @property
    def bot_end(self) -> str:
        return _turn_end(self.bot_to_user, self.after_bot)

    @property
    def user_end(self) -> str:
        if self.bot_end and self.user_to_bot.startswith(self.bot_end):
            return self.bot_end
        return _turn_end(self.user_to_bot, self.after_user)

    @property
    def end_of_turn(self) -> str | None:
        """What the model writes when its reply is over."""
        text = self.bot_end.strip() or self.bot_to_user.strip()
        tag = MARKUP_TAG.match(text)
        return tag[0] if tag else text[:100] or None

    @property
    def reply_opening(self) -> str:
        # Some leave part of the opening to the model, and some start it on a thought instead.
        partial = self.user_to_bot.startswith(self.before_reply)
        return thoughts.closed(self.user_to_bot if partial else self.before_reply)


def read_markup(render: RenderMessages, *, system_role: bool) -> Markup:
    def gaps(turns: int, ask_for_reply: bool) -> list[str]:
        text = render(_messages(_SYSTEM, _TURNS[:turns], system_role), ask_for_reply)
        pieces = _MARKER.split(text, maxsplit=len(_TURNS) + 2)
        if pieces[1::2] != [_SYSTEM, *_TURNS[:turns]]:
            raise InputError("it leaves out, repeats, rewrites or reorders messages")
        if max(map(len, pieces)) > MAX_TEMPLATE_LENGTH:
            raise InputError(f"it writes over {MAX_TEMPLATE_LENGTH:,} characters around a message")
        return pieces[::2]

    before_memory, after_memory, user_to_bot, bot_to_user, _, _, before_reply = gaps(5, True)
    return Markup(
        system_role=system_role,
        before_memory=before_memory,
        after_memory=after_memory,
        user_to_bot=user_to_bot,
        bot_to_user=bot_to_user,
        before_reply=before_reply,
        after_user=gaps(3, False)[-1],
        after_bot=gaps(4, False)[-1],
    )


def read_reply_opening(render: RenderMessages) -> str:
    """What a template writes after one user message, even if it has no markup that can be read."""
    text = render([{"role": "user", "content": _TURNS[0]}], True)
    return text.rpartition(_TURNS[0])[2][-MAX_TEMPLATE_LENGTH:]


def derive_formatter(markup: Markup, render: RenderMessages) -> Formatter:
    """A formatter that writes a sample chat exactly as the template does, or an `InputError`.

    As in the presets, a message starts with its speaker's name, and the prompt is the user's.
    """
    try:
        formatter = Formatter.model_validate(_templates(markup), context={"new": True})
    except ValidationError as error:
        problems = " ".join(list_problems(error).split())
        raise InputError(f"its markup makes no valid formatter ({problems:.200})") from None
    ours = fill(formatter.memory_template, **_NAMES, memory=_MEMORY)
    ours += fill(formatter.prompt_template, **_NAMES, prompt=_PROMPT)
    turns = [_PROMPT]
    speakers = cycle([(formatter.bot_template, _BOT), (formatter.user_template, _USER)])
    for message, (template, content) in zip(_HISTORY, speakers, strict=False):
        ours += fill(template, **_NAMES, message=message)
        turns.append(fill(content, **_NAMES, message=message))
    ours += fill(formatter.response_template, **_NAMES)
    theirs = render(_messages(_MEMORY, turns, markup.system_role), True)
    history = theirs.removesuffix(markup.before_reply)
    if ours != f"{history}{markup.reply_opening}{_NAMES['bot_name']}:":
        raise InputError("what it writes depends on a message's text or place in the chat")
    return formatter


def marks_turns_alike(formatter: Formatter, markup: Markup) -> bool:
    """Whitespace, think tags and a formatter's own words aside: a submitter may vary those."""
    bot_start, bot_end = formatter.bot_template.split("{message}")
    user_start, user_end = formatter.user_template.split("{message}")
    known = set(MARKUP_TAG.findall(" ".join(str(text) for _, text in markup)))

    def writes(ours: str, *any_of: str) -> bool:
        tags = MARKUP_TAG.findall(thoughts.TAG.sub("", ours))
        return known.issuperset(tags) and any(_bare(theirs) in _bare(ours) for theirs in any_of)

    # Some templates open an earlier reply in one way, and the next one in another.
    openings = (markup.user_to_bot, markup.reply_opening)
    return (
        writes(user_end + bot_start, *openings)
        and writes(bot_end + user_start, markup.bot_to_user)
        and writes(user_end + formatter.response_template, *openings)
    )


def _bare(text: str) -> str:
    return "".join(thoughts.TAG.sub("", text).split())


def _messages(memory: str, turns: Sequence[str], system_role: bool) -> list[dict[str, str]]:
    """The user speaks first and the speakers alternate, which every template accepts."""
    roles = cycle(["user", "assistant"])
    messages = [{"role": next(roles), "content": turn} for turn in turns]
    if system_role:
        return [{"role": "system", "content": memory}, *messages]
    messages[0]["content"] = f"{memory}\n\n{turns[0]}"
    return messages


def _turn_end(gap: str, at_the_end: str) -> str:
    """The part of the gap between two turns that belongs to the first."""
    if gap.startswith(at_the_end):
        return at_the_end
    leading = _LEADING_TAG.match(gap)  # the template added something, such as EOS, at the end
    return leading[0] if leading else ""


def _templates(markup: Markup) -> dict[str, str]:
    """Truncation may drop any turn and the prompt, and the markup must stay well formed."""
    user_end, bot_end = markup.user_end, markup.bot_end
    user_start = markup.bot_to_user.removeprefix(bot_end)
    memory = markup.before_memory + "{memory}" + markup.after_memory
    if markup.system_role and memory.endswith(user_start):
        return {
            "memory_template": memory.removesuffix(user_start),
            "prompt_template": user_start + "{prompt}" + user_end,
            "bot_template": markup.user_to_bot.removeprefix(user_end) + _BOT + bot_end,
            "user_template": user_start + _USER + user_end,
            "response_template": markup.reply_opening.removeprefix(user_end) + "{bot_name}:",
        }
    # The memory is inside the first user turn. So a user turn is always open, and each of the
    # bot's closes it and opens the next. The speakers then alternate in any chat.
    reopening = markup.bot_to_user.rstrip()
    return {
        "memory_template": memory,
        "prompt_template": "{prompt}",
        "bot_template": markup.user_to_bot + _BOT + reopening,
        "user_template": markup.bot_to_user.removeprefix(reopening) + _USER,
        "response_template": markup.reply_opening + "{bot_name}:",
    }
