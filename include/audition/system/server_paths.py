"""Taking the server's paths out of a message, for readers who are not on the server."""

import os
import re
import sys
import tempfile
from functools import lru_cache, partial
from pathlib import Path

HIDDEN = "[server path]"

_WORD = r"(?:[^\s/\\'\"`,;:|<>]|(?<=\w)'(?=\w))++"
_PROSE = "and|are|as|at|but|by|for|from|has|in|into|is|not|on|or|than|to|was|with"
# A folder's name may hold spaces, so words belong to a path when a slash soon follows them. Words
# of prose need a second slash, or "/a/b is not org/repo" would be one path.
_FOLDER = (
    rf"{_WORD}(?:(?:(?<!\.) (?!(?:{_PROSE}) ){_WORD}){{0,4}}/+"
    rf"|(?:(?<!\.) {_WORD}){{1,4}}/(?={_WORD}/))"
)
_REST = rf"(?:{_FOLDER})*+(?:{_WORD})?"
# Not in the middle of a URL, a repo's name, a fraction or a closing tag.
_START = r"(?:(?<![\w/.~%@*<>\]})-])|(?<=\\[nt]))"
_URI_START = r"\b(?:file|sqlite|unix)://(?:localhost)?/*(?=/)"
# Routes, and control tokens such as [/INST].
_NO_PATH = (
    r"/(?:apis?|v\d|console|health|auth/token|chat/completions|leaderboard)(?![\w.-])"
    r"|(?:(?<=url: )|(?<=GET )|(?<=PUT )|(?<=POST )|(?<=PATCH )|(?<=DELETE ))/"
    r"|/\w+\]"
)
_FILE_NAME = re.compile(r"/[\w-][\w.-]*\.[A-Za-z]\w*$")


def without_paths(text: str, keep: str | None = None) -> str:
    """Only a file's own name is left of each path. Those in the folder `keep` stay whole."""
    if "/" not in text:
        return text
    return _pattern(os.environ.get("AUDITION_HOME", "")).sub(partial(_hide, keep), text)


@lru_cache(maxsize=1)
def _pattern(home: str) -> re.Pattern[str]:
    """The folders that we know are found whatever their names hold. Others go by their looks."""
    given = (home.strip(), "~", sys.prefix, tempfile.gettempdir(), Path(__file__).parents[1])
    folders = {os.path.expanduser(each) for each in given if each}  # noqa: PTH111 - never raises
    folders |= {os.path.realpath(each) for each in folders}
    known = sorted((each.rstrip("/") for each in folders if re.match("/+[^/]", each)), key=len)
    ours = rf"(?:{'|'.join(map(re.escape, reversed(known)))})(?![\w-]|\.\w)"
    quoted = (
        rf"(?<={mark})(?={ours}|(?!{_NO_PATH})/[^/\s{mark}][^/\n{mark}]*/)"
        rf"[^\n{mark}]+(?={mark}(?!\w))"
        for mark in "'\""
    )
    bare = (rf"{ours}(?:/+{_REST})?", rf"(?!{_NO_PATH})~?/{_FOLDER}{_REST}")
    return re.compile(rf"(?:{_URI_START}|{_START})(?:{'|'.join((*quoted, *bare))})")


def _hide(keep: str | None, found: re.Match[str]) -> str:
    if keep and found.string.startswith(keep, found.start()):
        return found[0]
    path = found[0].rstrip(".)]}!?")
    name = _FILE_NAME.search(path[-200:])
    return f"{HIDDEN}{name[0] if name else ''}{found[0][len(path) :]}"
