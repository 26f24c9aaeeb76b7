"""Telling a local folder from a Hub repo."""

from pathlib import PurePath

FOLDER_PREFIX = "local/"


def is_folder(source: str) -> bool:
    """Local folders are stored as absolute paths, which no Hub repo's name can be."""
    return PurePath(source).is_absolute()


def public_name(source: str) -> str:
    """The name that ids and leaderboards show."""
    return FOLDER_PREFIX + PurePath(source).name if is_folder(source) else source
