"""Every command, from its help."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import groupby
from typing import Any

from typer.main import get_command

from audition.cli.app import app
from scripts.reference.markdown import table

_INTRODUCTION = """\
# Commands

`audition COMMAND --help` prints the same as this page, and `audition --version` prints the version.
The exit status is 0 for success, 1 for a failure, 2 for bad input, and 3 when a model is rejected.
With `AUDITION_URL` and `AUDITION_KEY` set, a command acts through that gateway, unless it needs the
server's own disk.

Many commands take these two options:"""
_COMMON = "--json", "--reason"


def blocks() -> Iterator[str]:
    root: Any = get_command(app)
    yield _INTRODUCTION
    yield _table([each for each in root.commands["submit"].params if each.opts[0] in _COMMON])
    panels = list(dict.fromkeys(each.rich_help_panel for each in root.commands.values()))
    ordered = sorted(root.commands.values(), key=lambda each: panels.index(each.rich_help_panel))
    for panel, commands in groupby(ordered, lambda each: each.rich_help_panel):
        yield f"## {panel}"
        for command in commands:
            yield from _command(command, command.name)


def _command(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            yield from _command(inner, f"{name} {word}")
        return
    own = [each for each in command.params if each.help and each.opts[0] not in _COMMON]
    yield f"### {name}"
    yield f"`{' '.join(['audition', name, *map(_usage, command.params)])}`"
    yield command.help
    if own:
        yield _table(own)


def _table(parameters: list[Any]) -> str:
    return table(("Give", "Meaning"), [(f"`{_spelling(p)}`", _meaning(p)) for p in parameters])


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar or parameter.name.upper())
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return flags
    kind = parameter.type_descriptor.annotation
    choices = "|".join(kind) if isinstance(kind, type) and issubclass(kind, StrEnum) else ""
    return f"{flags} {parameter.metavar or choices or parameter.name.rpartition('_')[2].upper()}"


def _usage(parameter: Any) -> str:
    if parameter.param_type_name == "argument" or parameter.required:
        return _spelling(parameter)
    return f"[{parameter.opts[0]}]"


def _meaning(parameter: Any) -> str:
    default = f" The default is `{parameter.default}`." if parameter.default else ""
    return f"{parameter.help}{default}"
