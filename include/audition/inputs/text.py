"""The one place where the bytes of a user's file become text."""

import io
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from audition.errors import InputError

MAX_USER_FILE_BYTES = 1_000_000


def read_bytes(file: Path, max_bytes: int, advice: str = "") -> bytes:
    try:
        with file.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size  # a pipe's is 0
            data = b"" if size > max_bytes else stream.read((size or max_bytes) + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    if max(size, len(data)) > max_bytes:
        raise InputError(f"{file} is over {max_bytes:,} bytes.{advice}")
    return data


def open_text(
    data: bytes,
    name: str,
    *,
    errors: str = "strict",
    on_windows_1252: Callable[[str], None] | None = None,
) -> TextIO:
    """UTF-8, UTF-16 or UTF-32, which the first four bytes tell apart. Line ends are kept.

    No encoding is guessed from the contents, since detectors misread short files of valid UTF-8.
    Excel's Windows-1252 is read only for a caller that passes the warning on.
    """
    encoding: str = json.detect_encoding(data)
    if (byte := _first_bad_byte(data, encoding, errors)) is not None:
        encoding = "cp1252"
        if not on_windows_1252 or _first_bad_byte(data, encoding, errors) is not None:
            raise InputError(f"{name} is not UTF-8 (byte {byte}). Save it as UTF-8.")
        on_windows_1252(f"{name} is not UTF-8, and was read as Windows-1252.")
    return io.TextIOWrapper(io.BytesIO(data), encoding, errors, newline="")


def _first_bad_byte(data: bytes, encoding: str, errors: str) -> int | None:
    text = io.TextIOWrapper(io.BytesIO(data), encoding, errors, newline="")
    try:
        while text.read(2**16):  # whole, a large table's text may take four times its bytes
            pass
    except UnicodeDecodeError as error:
        return text.buffer.tell() - len(error.object) + error.start
    return None


def read_text(file: Path, *, max_bytes: int = MAX_USER_FILE_BYTES) -> str:
    """A small file as people save it, with any line ends."""
    text = open_text(read_bytes(file, max_bytes), str(file)).read()
    return without_code_fence(text.replace("\r\n", "\n").replace("\r", "\n"))


def without_code_fence(text: str) -> str:
    """One that was copied along with the text becomes blank lines."""
    if opening := re.match(r"(\s*+)```\w*+ *+(?=[\r\n])", text):
        return opening[1] + text[opening.end() :].rstrip().removesuffix("```")
    return text


def point_out_odd_space(text: str) -> str:
    """A sentence for a syntax error's message, if the likely cause cannot be seen."""
    odd = re.search(r"(?:^|[:=-]) ?\xa0|\xa0=", text, re.MULTILINE)
    line = odd and text.count("\n", 0, odd.start()) + 1
    return f" Line {line} has a no-break space, as web pages do. Type it again." if line else ""
