"""Listing the personas, and checking a file of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from audition.cli import options
from audition.cli.output import out, plain_table, printable, say, show_json, warn
from audition.settings import load_settings

if TYPE_CHECKING:
    from audition.personas.reading import LoadedPersona

File = Annotated[
    Path | None, typer.Argument(metavar="[FILE]", help="A YAML file or a character card to check.")
]


def personas(file: File = None, as_json: options.Json = False) -> None:
    """List the personas that models are judged and met in, or check one file of them."""
    from audition.personas import library
    from audition.personas.reading import LoadedPersona, read_personas

    if file is not None:
        entries = read_personas(file.expanduser())
        library.require_distinct(entries)
    elif (settings := load_settings()).url:
        _show(
            [LoadedPersona(each) for each in options.submissions().personas()], as_json, remote=True
        )
        return
    else:
        entries = library.loaded_personas(settings, warn)
        for other in library.ignored_files(settings):
            say(f"{other} is not read: it is no YAML, JSON, PNG or CHARX file.", "yellow")
        if not as_json and not any(entry.file for entry in entries):
            say(f"Your own go in {library.folder_of(settings)}.")
    for entry in entries:
        for warning in entry.warnings():
            warn(warning)
    _show(entries, as_json, remote=False)


def _show(entries: Sequence["LoadedPersona"], as_json: bool, *, remote: bool) -> None:
    """A gateway tells neither its probes nor its files."""
    if as_json:
        show_json(
            [
                entry.persona.model_dump(mode="json", exclude={"probes"})
                if remote
                else entry.persona.model_dump(mode="json")
                | {"file": entry.file and str(entry.file)}
                for entry in entries
            ]
        )
        return
    table = plain_table("Persona", *(() if remote else ("Probes", "From")), "Memory")
    for entry in entries:
        persona, memory = entry.persona, " ".join(entry.persona.memory.split())
        origin = (str(len(persona.probes)), entry.file.name if entry.file else "packaged")
        cells = persona.name, *(() if remote else origin), memory[:60] + "..." * (len(memory) > 60)
        table.add_row(*map(printable, cells))
    out.print(table)
