"""The one place where the bytes of a user's file become text."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from audition.errors import InputError

MAX_USER_FILE_BYTES = 1_000_000

_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"ARROW1")


@contextmanager
def _open(file: Path) -> Iterator[io.BufferedReader]:
    try:
        with file.open("rb") as stream:
            yield stream
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{file} is not a whole gzip file ({error}).") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None


@contextmanager
def open_unpacked(file: Path, remedy: str) -> Iterator[io.BufferedReader]:
    """A file of rows, gzipped or not. `remedy` says what to do with one that is no text."""
    with _open(file) as stream:
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(gzip.GzipFile(fileobj=stream))
        if stream.peek(8).startswith(_NOT_TEXT):
            raise InputError(f"{file} is a workbook, an archive or Parquet. {remedy}")
        yield stream


def read_at_most(stream: BinaryIO, file: Path, max_bytes: int, advice: str = "") -> bytes:
    is_packed = isinstance(getattr(stream, "raw", None), gzip.GzipFile)
    size = 0 if is_packed else os.fstat(stream.fileno()).st_size  # a pipe's is 0 too
    data = b"" if size > max_bytes else stream.read((size or max_bytes) + 1)
    if max(size, len(data)) > max_bytes:
        verb = "unpacks to" if is_packed else "is"
        raise InputError(f"{file} {verb} over {max_bytes:,} bytes.{advice}")
    return data


def read_bytes(file: Path, max_bytes: int, advice: str = "") -> bytes:
    with _open(file) as stream:
        return read_at_most(stream, file, max_bytes, advice)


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
