"""The personas in use: the operator's own, and then the packaged ones."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from audition.errors import InputError
from audition.personas.packaged import packaged_personas
from audition.personas.persona import Persona
from audition.personas.reading import MAX_PERSONAS, SUFFIXES, LoadedPersona, read_personas
from audition.settings import Settings

_reading = threading.Lock()  # or each request that came meanwhile would parse the files too


Warn = Callable[[str], None]


def available_personas(settings: Settings, warn: Warn) -> tuple[Persona, ...]:
    """Never empty. Files are parsed again only after a change, so call it whenever you need it.

    `warn` is told of each file that is left out. It names the file, and may quote a private probe.
    """
    return tuple(entry.persona for entry in loaded_personas(settings, warn))


def loaded_personas(settings: Settings, warn: Warn) -> list[LoadedPersona]:
    files = [file for file in _listing(settings) if _is_read(file)]
    with _reading:
        own, problems = _read(tuple((file, _stamp(file)) for file in files))
    taken = {_key(entry.persona) for entry in own}
    packaged = packaged_personas() if settings.personas.packaged else ()
    if not own and not packaged:
        raise InputError(
            f"There are no personas: {folder_of(settings)} has none that can be used, and "
            "personas.packaged is off." + "".join(f"\n{problem}" for problem in problems)
        )
    for problem in problems:
        warn(problem)
    return [*own, *(LoadedPersona(persona) for persona in packaged if _key(persona) not in taken)]


def folder_of(settings: Settings) -> Path:
    return settings.personas.folder or settings.home / "personas"


def ignored_files(settings: Settings) -> list[Path]:
    """What else the folder holds, of which an operator may think that it is in use."""
    return [file for file in _listing(settings) if not _is_read(file)]


def require_distinct(entries: Sequence[LoadedPersona]) -> None:
    _claims(entries, {})


def _claims(
    entries: Sequence[LoadedPersona], taken: dict[str, LoadedPersona]
) -> dict[str, LoadedPersona]:
    """The names and probe ids of these entries, of which none may be taken."""
    claims: dict[str, LoadedPersona] = {}
    for entry in entries:
        persona = entry.persona
        ids = (f"the probe id {persona.probe_id(probe)!r}" for probe in persona.probes)
        for claim in (f"the name {_key(persona)!r}", *ids):
            if (first := taken.get(claim) or claims.setdefault(claim, entry)) is not entry:
                files = " and ".join(dict.fromkeys(map(str, (first.file, entry.file))))
                raise InputError(f"Two personas have {claim}, in {files}. Rename or remove one.")
    return claims


def _key(persona: Persona) -> str:
    """Names that would give the same probe ids are the same name."""
    return persona.name.lower().replace(" ", "-")


def _listing(settings: Settings) -> list[Path]:
    folder = folder_of(settings)
    try:
        # Hidden files are the system's and the editors': .DS_Store, ._card.png, .#draft.yaml.
        shown = [file for file in folder.iterdir() if not file.name.startswith(".")]
    except OSError as error:
        if isinstance(error, FileNotFoundError) and settings.personas.folder is None:
            return []
        raise InputError(f"Cannot read the personas' folder {folder}: {error.strerror}.") from None
    return sorted(shown, key=lambda file: (file.name.casefold(), file.name))


def _is_read(file: Path) -> bool:
    # A link that leads nowhere is read, so that it is reported. pathlib raises where it may not go.
    usable = os.path.isfile(file) or not os.path.exists(file)  # noqa: PTH110, PTH113
    return file.suffix.lower() in SUFFIXES and usable


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        stat = file.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@lru_cache(maxsize=1)
def _read(
    stamped: tuple[tuple[Path, tuple[int, ...]], ...],
) -> tuple[list[LoadedPersona], list[str]]:
    """The entries, and what is wrong with each file that is left out."""
    files = [file for file, _ in stamped]
    found: dict[Path, list[LoadedPersona]] = {}
    taken: dict[str, LoadedPersona] = {}
    problems = []
    # YAML first: a card that it names is no persona of its own, and need not be a whole one.
    named: set[Path | None] = set()
    for file in sorted(files, key=lambda file: file.suffix.lower() not in (".yaml", ".yml")):
        if file in named:
            continue
        try:
            entries = read_personas(file)
            if sum(map(len, found.values())) + len(entries) > MAX_PERSONAS:
                problems.append(
                    f"{file.name} and the files after it are left out. "
                    f"{file.parent} has over {MAX_PERSONAS} personas."
                )
                break
            taken |= _claims(entries, taken)
        except InputError as error:
            problems.append(f"{file.name} is left out. {error}")
        else:
            found[file] = entries
            named |= {entry.card for entry in entries}
    return [entry for file in files for entry in found.get(file, ())], problems
