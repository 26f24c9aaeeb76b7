"""The submit form's fields, to and from a submission's.

Each is named as a problem with it is reported, such as `formatter.bot_template`.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from audition.schemas.formatter import AUTO, PRESETS, Formatter, preset_name
from audition.schemas.repo import is_folder
from audition.schemas.spec import GenerationParams, Spec

FORMATTERS = ("formatter", "reward_formatter")
CUSTOM = "custom"

_PLAIN = ("model_repo", "revision", "base_repo", "reward_repo", "model_name", "scheme")
_SOURCES = ("model_repo", "base_repo", "reward_repo")
_TEMPLATES = [name for name in Formatter.model_fields if name.endswith("_template")]
# A line break at a template's end matters, and would not be seen. Browsers also rewrite real ones.
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}


def values_of(spec: Spec) -> dict[str, str]:
    values = {name: getattr(spec, name) or "" for name in _PLAIN}
    # A folder is the server's, and the form takes none. Left blank, the reward is the default.
    values |= {name: "" for name in _SOURCES if is_folder(values[name])}
    # Submitting the baseline's settings again must not take its place unasked.
    values |= {"baseline": "", "kind": ""}
    for name, value in spec.generation_params:
        values[f"generation_params.{name}"] = json.dumps(value, ensure_ascii=False)
    for which in FORMATTERS:
        formatter = getattr(spec, which)
        if formatter == AUTO:  # not yet resolved, so it has no templates to show
            values[which], formatter = AUTO, Formatter()
        else:
            values[which] = preset_name(formatter) or CUSTOM
        values[f"{which}.edits"] = ""  # those that a preset replaced, which only the script reads
        values |= {f"{which}.{name}": text for name, text in formatter_values(formatter).items()}
    return values


def blank() -> dict[str, str]:
    return values_of(Spec())


def formatter_values(formatter: Formatter) -> dict[str, str]:
    table = str.maketrans(_ESCAPES)
    values = {name: getattr(formatter, name).translate(table) for name in _TEMPLATES}
    return values | {"truncate_by_message": "on" if formatter.truncate_by_message else ""}


def fields_of(values: Mapping[str, str]) -> dict[str, Any]:
    """For `parse_spec`, which gives a blank field its default."""
    return {
        **{name: values[name].strip() for name in (*_PLAIN, "baseline")},
        **{name: values[f"generation_params.{name}"] for name in GenerationParams.model_fields},
        **{which: _formatter(values, which) for which in FORMATTERS},
    }


def _formatter(values: Mapping[str, str], which: str) -> str | dict[str, Any]:
    templates = {name: _unescaped(values[f"{which}.{name}"]) for name in _TEMPLATES}
    # Without the script, editing a template does not choose `custom`.
    untouched = [[""] * len(templates), *(each.templates for each in PRESETS.values())]
    if values[which] == AUTO or (values[which] != CUSTOM and [*templates.values()] in untouched):
        return values[which]
    return templates | {"truncate_by_message": bool(values[f"{which}.truncate_by_message"])}


def _unescaped(typed: str) -> str:
    """A browser sends each real line break as CRLF."""
    return re.sub(r"\\[\\nr]", lambda match: _UNESCAPES[match[0]], typed.replace("\r\n", "\n"))
