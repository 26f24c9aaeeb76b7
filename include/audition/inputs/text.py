"""Small text files that people write."""

import re
from pathlib import Path

from audition.errors import InputError

MAX_USER_FILE_BYTES = 1_000_000


def read_text(file: Path, *, max_bytes: int = MAX_USER_FILE_BYTES) -> str:
    """A small file as people save it: UTF-8, or UTF-16 from Windows, with any line ends.

    A code fence that was copied along with it becomes blank lines.
    """
    try:
        with file.open("rb") as stream:
            data = stream.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise InputError(f"{file} is over {max_bytes:,} bytes.")
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if opening := re.match(r"(\s*+)```\w*+ *+(?=\n)", text):
        return opening[1] + text[opening.end() :].rstrip().removesuffix("```")
    return text


def point_out_odd_space(text: str) -> str:
    """A sentence for a syntax error's message, if the likely cause cannot be seen."""
    odd = re.search(r"(?:^|[:=-]) ?\xa0|\xa0=", text, re.MULTILINE)
    line = odd and text.count("\n", 0, odd.start()) + 1
    return f" Line {line} has a no-break space, as web pages do. Type it again." if line else ""
