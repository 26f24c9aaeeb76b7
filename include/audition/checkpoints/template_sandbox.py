"""Running a chat template as transformers would. Only the limited process may import this."""

import json
from datetime import date
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from audition.errors import InputError
from audition.prompts.markup import RenderMessages


class _GenerationBlock(Extension):
    """`{% generation %}` marks the assistant's text for training, and writes nothing itself."""

    tags = {"generation"}  # noqa: RUF012 (as Jinja declares it)

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def renderer(
    template: str, special_tokens: dict[str, str], today: date, *, thinking: bool = False
) -> RenderMessages:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationBlock]
    )
    environment.filters["tojson"] = _to_json
    try:
        compiled = environment.from_string(template)
    except Exception as error:  # constants are worked out while it compiles
        raise _failure("it cannot be read as Jinja", error) from None

    def render(messages: list[dict[str, str]], add_generation_prompt: bool) -> str:
        try:
            text = compiled.render(
                special_tokens,
                messages=messages,
                add_generation_prompt=add_generation_prompt,
                tools=None,
                documents=None,
                enable_thinking=thinking,
                thinking=thinking,  # as DeepSeek and Granite call it
                raise_exception=_raise,
                strftime_now=lambda pattern: today.strftime(pattern),
            )
            text.encode()  # half a surrogate pair could not be stored
        except Exception as error:  # a stranger's program may raise anything
            raise _failure("it fails on a short chat", error) from None
        return text

    return render


def _failure(what: str, error: Exception) -> InputError:
    if isinstance(error, MemoryError):
        return InputError("it takes too much memory")
    return InputError(f"{what}, with {str(error)[:200]!r}")


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: object, **options: Any) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, **{"ensure_ascii": False, **options})
