"""A copy of the last audition.toml that was valid, for the components that must keep serving."""

from contextlib import suppress

from audition.errors import InputError
from audition.inputs.text import read_text
from audition.settings import InvalidSettings, Settings, load_settings
from audition.settings.home import home_folder
from audition.system.files import write_private

_COPY = "last-valid.toml"


def load_and_keep() -> Settings:
    home = home_folder()
    before = _text("audition.toml")
    settings = load_settings()
    # Read twice, so that what is kept is what was found valid.
    if before == _text("audition.toml") and (before != _text(_COPY) or not (home / _COPY).exists()):
        write_private(home / _COPY, before)
    return settings


def load_or_last_valid() -> Settings:
    try:
        return load_settings()
    except InvalidSettings:
        if not (copy := home_folder() / _COPY).exists():
            raise
        return load_settings(copy)


def _text(name: str) -> str:
    with suppress(InputError):  # missing, or unreadable, which loading it then says
        return read_text(home_folder() / name)
    return ""
