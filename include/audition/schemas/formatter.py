"""The templates that turn a chat into a model's input."""

import re
from collections.abc import Callable, Collection
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from audition.errors import suggest
from audition.inputs.typed import require_storable, typed_json, with_line_breaks

MAX_TEMPLATE_LENGTH = 4000
AUTO: Final = "auto"  # stands for the formatter that preflight derives from the chat template

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][^{}\s]*)\}")
# As Jinja and character cards write one. Taken as it stands, the braces would reach the model.
_MISTYPED = re.compile(r"\{(?:\{\s*+(\w++)\s*+\}|\s++(\w++)\s*+|(\w++)\s++)\}")
_NAMES = ("bot_name", "user_name")
_CONTENT = {
    "memory_template": "memory",
    "prompt_template": "prompt",
    "bot_template": "message",
    "user_template": "message",
}


def fill(template: str, **values: str) -> str:
    """Substitute in one pass. Unlike `str.format`, this evaluates nothing that a stranger wrote."""
    return _PLACEHOLDER.sub(lambda match: values[match[1]], template)


def _is_json(text: str) -> bool:
    """A form's text field sends the templates as JSON."""
    return text.lstrip().startswith("{")


def _chosen(text: str, choices: Collection[str]) -> str:
    name = text.strip().lower()
    if name not in choices:
        raise ValueError(
            f"there is no preset {text!r:.60}; choose from {', '.join(choices)}."
            + (" Only the chat model's formatter can be auto." if name == AUTO else "")
            + suggest(name, choices)
        )
    return name


class Formatter(BaseModel):
    """Validates from its templates or from a preset's name. The defaults are `pygmalion`."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_max_length=MAX_TEMPLATE_LENGTH)

    memory_template: str = "{bot_name}'s Persona: {memory}\n####\n"
    prompt_template: str = "{prompt}\n<START>\n"
    bot_template: str = "{bot_name}: {message}\n"
    user_template: str = "{user_name}: {message}\n"
    response_template: str = Field("{bot_name}:", min_length=1)
    truncate_by_message: bool = False

    @model_validator(mode="before")
    @classmethod
    def _expand_preset(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if _is_json(value):
            return typed_json(value)
        return PRESETS[_chosen(value, PRESETS)].model_dump()

    @field_validator(*_CONTENT, "response_template")
    @classmethod
    def _check_placeholders(cls, template: str, info: ValidationInfo) -> str:
        template = with_line_breaks(require_storable(template, info))
        content = _CONTENT.get(info.field_name or "")
        allowed = (*_NAMES, content) if content else _NAMES
        for mistyped in _MISTYPED.finditer(template):
            if (name := "".join(mistyped.groups(""))) in allowed:
                raise ValueError(f"write {{{name}}}, not {mistyped[0]!r:.40}")
        used = _PLACEHOLDER.findall(template)
        for name in used:
            if name not in allowed:
                choices = ", ".join(f"{{{choice}}}" for choice in allowed)
                raise ValueError(f"{{{name:.40}}} is not one of {choices}")
        if content and used.count(content) != 1:
            raise ValueError(f"must hold {{{content}}} exactly once")
        return template

    @property
    def templates(self) -> list[str]:
        return [getattr(self, name) for name in (*_CONTENT, "response_template")]

    @property
    def system_template(self) -> str | None:
        """For a system message in a chat, if the memory's markup is the user's but for the role.

        The memory's own template will not do: it may open the input, or call its text a persona.
        """
        opening, closing = self.user_template.split("{message}")
        as_user = opening.partition("{user_name}")[0]
        as_system = as_user.replace("user", "system")
        has_the_role = as_system != as_user and as_system in self.memory_template
        return f"{as_system}{{message}}{closing}" if has_the_role else None

    @classmethod
    def _with_roles(cls, start: str, end: str, *, begin: str = "") -> Self:
        system, user, assistant = (
            start.replace("ROLE", role) for role in ("system", "user", "assistant")
        )
        return cls(
            memory_template=begin + system + "{memory}" + end,
            prompt_template=user + "{prompt}" + end,
            bot_template=assistant + "{bot_name}: {message}" + end,
            user_template=user + "{user_name}: {message}" + end,
            response_template=assistant + "{bot_name}:",
        )


PRESETS: dict[str, Formatter] = {
    "pygmalion": Formatter(),
    "vicuna": Formatter(
        memory_template="### Instruction:\n{memory}\n",
        prompt_template="### Input:\n{prompt}\n",
        response_template="### Response:\n{bot_name}:",
    ),
    "chatml": Formatter._with_roles("<|im_start|>ROLE\n", "<|im_end|>\n"),
    "llama3": Formatter._with_roles(
        "<|start_header_id|>ROLE<|end_header_id|>\n\n", "<|eot_id|>", begin="<|begin_of_text|>"
    ),
}


def preset_name(formatter: Formatter) -> str | None:
    return next((name for name, preset in PRESETS.items() if preset == formatter), None)


def _formatter_or_auto(value: Any, validate: Callable[[Any], Formatter]) -> Formatter | str:
    if isinstance(value, str) and not _is_json(value) and _chosen(value, [*PRESETS, AUTO]) == AUTO:
        return AUTO
    return validate(value)


def _schema(union: Any, schema_of: GetCoreSchemaHandler) -> CoreSchema:
    # Left to the union, every problem would be reported once for each of its members.
    either = schema_of(union)
    return core_schema.no_info_wrap_validator_function(
        _formatter_or_auto,
        schema_of.generate_schema(Formatter),
        json_schema_input_schema=either,
        serialization=core_schema.plain_serializer_function_ser_schema(
            lambda value: value, return_schema=either
        ),
    )


FormatterOrAuto = Annotated[Formatter | Literal["auto"], GetPydanticSchema(_schema)]
