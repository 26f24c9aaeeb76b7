"""A repo's own chat template: the formatter that it gives, and whether another one matches it."""

from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from pydantic import BaseModel

from audition.checkpoints.limited_process import LimitedInput, answer_within_limits, run_limited
from audition.checkpoints.source import Source, read_json, read_whole
from audition.errors import InputError
from audition.prompts import thoughts
from audition.prompts.markup import (
    Markup,
    derive_formatter,
    marks_turns_alike,
    read_markup,
    read_reply_opening,
)
from audition.schemas.formatter import PRESETS, Formatter
from audition.schemas.resolving import has_own_stopping_words, with_formatter
from audition.schemas.spec import GenerationParams, Spec

MEMORY_BYTES = 10**9
CPU_SECONDS = 5


class Thinking(BaseModel):
    """What a template shows of a model's think blocks."""

    tag: str | None = None  # the first that it has, opening or closing
    before_reply: bool = False  # it writes one there, so the model is known to think
    opens: bool = False  # with thinking on, it leaves a block open there
    only_if_asked: bool = False  # its switch changes the prompt somewhere else


class ChatTemplate(BaseModel):
    """What its renderings showed. It may have markup that no formatter can write exactly."""

    markup: Markup | None = None
    formatter: Formatter | None = None
    problem: str | None = None  # None, with no formatter, where the repo has no template
    thinking: Thinking = Thinking()


class _Input(LimitedInput):
    template: str
    special_tokens: dict[str, str]
    today: date


def read_chat_template(source: Source) -> ChatTemplate:
    """A template that is broken or costly is no error here, since only `auto` needs it."""
    settings = read_json(source, "tokenizer_config.json")
    template = _template_of(source, settings)
    if not isinstance(template, str):
        return ChatTemplate(problem="it is neither text, nor a list with one named default")
    if not template.strip():
        return ChatTemplate()
    given = _Input(
        name=source.name,
        template=template,
        special_tokens=_special_tokens(read_json(source, "special_tokens_map.json"))
        | _special_tokens(settings),
        today=datetime.now(UTC).date(),
        memory_bytes=MEMORY_BYTES,
        cpu_seconds=CPU_SECONDS,
    )
    return run_limited(__name__, "the chat template", given, {}, ChatTemplate) or ChatTemplate(
        problem=f"it takes more than {MEMORY_BYTES / 1e9:g} GB or {CPU_SECONDS} s for a short chat"
    )


def opens_a_thought(source: Source) -> bool:
    """Whether its template starts a reply inside a think block. Most need not be run to tell."""
    template = _template_of(source, read_json(source, "tokenizer_config.json"))
    return (
        bool(thoughts.OPENING.search(str(template))) and read_chat_template(source).thinking.opens
    )


def _template_of(source: Source, settings: dict[str, Any]) -> Any:
    if "chat_template.jinja" in source.files:
        return read_whole(source, "chat_template.jinja").decode(errors="replace")
    if "chat_template.json" in source.files and not settings.get("chat_template"):
        settings = read_json(source, "chat_template.json")  # a processor's, in a model that sees
    return _default_among(settings.get("chat_template") or "")


def auto_formatter(spec: Spec, template: ChatTemplate) -> Spec:
    """The spec with the template's formatter, and with its end of turn as a stopping word."""
    if not (template.formatter and template.markup):
        why = (
            f"The chat template of {spec.model_repo} cannot be used: {template.problem}"
            if template.problem
            else f"{spec.model_repo} has no chat template"
        )
        raise InputError(
            f"{why}. In place of `formatter: auto`, choose a preset ({', '.join(PRESETS)}) or "
            f"write the templates yourself. {_closest_preset(template)}".rstrip()
        )
    words, end = spec.generation_params.stopping_words, template.markup.end_of_turn
    if end and not has_own_stopping_words(spec):
        words += (end,)
    return with_formatter(spec, template.formatter, words)


def markup_warning(formatter: Formatter, template: ChatTemplate) -> str | None:
    markup = template.markup
    if markup is None or marks_turns_alike(formatter, markup):
        return None
    auto = "`formatter: auto` follows the template. " if template.formatter else ""
    return (
        f"The model's own chat template writes {markup.user_to_bot[:80]!r} before a reply and "
        f"{markup.bot_to_user[:80]!r} after it, but the formatter marks turns differently. "
        f"Replies may be worse for it. {auto}{_closest_preset(template)}".rstrip()
    )


def thinking_warning(
    formatter: Formatter, template: ChatTemplate, params: GenerationParams, token: str | None
) -> str | None:
    """`token` is a think tag in the model's vocabulary."""
    response, found = formatter.response_template, template.thinking
    opened = thoughts.start_after(response) is thoughts.Start.THOUGHT
    tag = found.tag or token
    if opened:
        what = "The formatter opens a think block, so the model thinks before it replies."
        cure = "close the block in response_template"
    elif tag and not (thoughts.closes_a_thought(response) or found.only_if_asked):
        what = (
            "This model thinks before it replies."
            if found.before_reply
            else f"This model has the tag {tag}, so it may think before it replies."
        )
        cure = _how_to_close(tag, template)
    else:
        return None
    return (
        f"{what} Think blocks are removed from replies, but they count towards max_output_tokens "
        f"({params.max_output_tokens}), so a reply may be late or empty. To turn thinking off, "
        f"{cure}. To keep it, raise max_output_tokens."
    )


def _how_to_close(tag: str, template: ChatTemplate) -> str:
    if template.formatter and thoughts.closes_a_thought(template.formatter.response_template):
        return "use `formatter: auto`"
    opening = next(pair[0] for pair in thoughts.CLOSING_TAGS.items() if tag in pair)
    return f"put {thoughts.closed(opening)!r} before the bot's name in response_template"


def _closest_preset(template: ChatTemplate) -> str:
    if template.markup is None:
        return "" if template.problem else "The default, pygmalion, suits a base model."
    fitting = (name for name, each in PRESETS.items() if marks_turns_alike(each, template.markup))
    return next((f"The {name} preset matches the model." for name in fitting), "")


def _default_among(templates: Any) -> Any:
    """A repo may list several by name, such as one for tool use."""
    if isinstance(templates, list):
        named = (each for each in templates if isinstance(each, dict))
        templates = {str(each.get("name")): each.get("template") for each in named}
    if not isinstance(templates, dict):
        return templates
    return next(iter(templates.values())) if len(templates) == 1 else templates.get("default")


def _special_tokens(settings: dict[str, Any]) -> dict[str, str]:
    tokens = {
        name: token.get("content") if isinstance(token, dict) else token
        for name, token in settings.items()
        if name.endswith("_token")
    }
    return {name: token for name, token in tokens.items() if isinstance(token, str)}


def _examine(given: _Input) -> ChatTemplate:
    from audition.checkpoints.template_sandbox import renderer

    found = ChatTemplate(thinking=_examine_thinking(given))
    for system_role in (True, False):  # some refuse a system message, drop it or move it
        try:
            render = renderer(given.template, given.special_tokens, given.today)
            markup = read_markup(render, system_role=system_role)
            found.markup = markup
            found.formatter, found.problem = derive_formatter(markup, render), None
            break
        except InputError as error:
            found.problem = str(error)
        except MemoryError:
            found.problem = "it takes too much memory"
    return found


def _examine_thinking(given: _Input) -> Thinking:
    from audition.checkpoints.template_sandbox import renderer

    tag = thoughts.TAG.search(given.template)
    found = Thinking(tag=tag[0] if tag else None)
    with suppress(InputError, MemoryError):  # reading its markup reports these
        off, on = (
            renderer(given.template, given.special_tokens, given.today, thinking=thinking)
            for thinking in (False, True)
        )
        opening = read_reply_opening(on)
        if tag := thoughts.TAG.search(opening + read_reply_opening(off)):
            opens = thoughts.start_after(opening) is thoughts.Start.THOUGHT
            return Thinking(tag=tag[0], before_reply=True, opens=opens)
        chat = [{"role": "user", "content": "Hello."}]
        found.only_if_asked = on(chat, True) != off(chat, True)
    return found


if __name__ == "__main__":
    answer_within_limits(_Input, _examine)
