"""The personas in use: the operator's own, and then the packaged ones."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from audition.errors import InputError
from audition.personas.packaged import packaged_personas
from audition.personas.persona import Persona
from audition.personas.reading import MAX_PERSONAS, SUFFIXES, LoadedPersona, read_personas
from audition.settings import Settings

_reading = threading.Lock()  # or each request that came meanwhile would parse the files too


def available_personas(settings: Settings) -> tuple[Persona, ...]:
    """Never empty. Files are parsed again only after a change, so call it whenever you need it."""
    return tuple(entry.persona for entry in loaded_personas(settings))


def loaded_personas(settings: Settings) -> list[LoadedPersona]:
    files = [file for file in _listing(settings) if _is_read(file)]
    with _reading:
        own = _read(tuple((file, _stamp(file)) for file in files))
    if isinstance(own, str):
        raise InputError(own)
    taken = {_key(entry.persona) for entry in own}
    packaged = packaged_personas() if settings.personas.packaged else ()
    if not own and not packaged:
        raise InputError(
            f"There are no personas: {folder_of(settings)} has none, and personas.packaged is off."
        )
    return [*own, *(LoadedPersona(persona) for persona in packaged if _key(persona) not in taken)]


def folder_of(settings: Settings) -> Path:
    return settings.personas.folder or settings.home / "personas"


def ignored_files(settings: Settings) -> list[Path]:
    """What else the folder holds, of which an operator may think that it is in use."""
    return [file for file in _listing(settings) if not _is_read(file)]


def require_distinct(entries: Sequence[LoadedPersona]) -> None:
    seen: dict[str, LoadedPersona] = {}
    for entry in entries:
        persona = entry.persona
        ids = (f"the probe id {persona.probe_id(probe)!r}" for probe in persona.probes)
        for claim in (f"the name {_key(persona)!r}", *ids):
            if (first := seen.setdefault(claim, entry)) is not entry:
                files = " and ".join(dict.fromkeys(map(str, (first.file, entry.file))))
                raise InputError(f"Two personas have {claim}, in {files}. Rename or remove one.")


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
    # A link that leads nowhere is read, so that it is reported.
    return file.suffix.lower() in SUFFIXES and (file.is_file() or not file.exists())


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        stat = file.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@lru_cache(maxsize=1)
def _read(stamped: tuple[tuple[Path, tuple[int, ...]], ...]) -> list[LoadedPersona] | str:
    """The entries, or what is wrong, so that a broken file is not parsed again either."""
    try:
        return _read_all([file for file, _ in stamped])
    except InputError as error:
        return str(error)


def _read_all(files: list[Path]) -> list[LoadedPersona]:
    found: dict[Path, list[LoadedPersona]] = {}
    # YAML first: a card that it names is no persona of its own, and need not be a whole one.
    named: set[Path | None] = set()
    for file in sorted(files, key=lambda file: file.suffix.lower() not in (".yaml", ".yml")):
        if file not in named:
            found[file] = read_personas(file)
            named |= {entry.card for entry in found[file]}
        if sum(map(len, found.values())) > MAX_PERSONAS:
            raise InputError(f"{file.parent} has over {MAX_PERSONAS} personas.")
    entries = [entry for file in files for entry in found.get(file, ())]
    require_distinct(entries)
    return entries
