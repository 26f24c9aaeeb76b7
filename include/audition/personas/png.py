"""The text chunks of a PNG file. The picture is skipped, never decoded."""

import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from audition.errors import InputError

MAX_CHUNKS = 100_000
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_TEXT_KINDS = (b"tEXt", b"zTXt", b"iTXt")
_CUT_SHORT = "it is cut short. Download or export it again."


def find_text(stream: BinaryIO, keywords: Sequence[str], limit: int) -> bytes | None:
    """The text under the first of these keywords that the file has, of at most `limit` bytes."""
    places: dict[str, tuple[bytes, int, int]] = {}
    for kind, start, length in _chunks(stream):
        if kind in _TEXT_KINDS:
            keyword = stream.read(min(length, 80)).partition(b"\0")[0].decode("latin-1").lower()
            if keyword in keywords:
                places.setdefault(keyword, (kind, start, length))
    found = next((keyword for keyword in keywords if keyword in places), None)
    if found is None:
        return None
    kind, start, length = places[found]
    if length > limit:
        raise InputError(f"its {found} chunk is over {limit:,} bytes.")
    stream.seek(start)
    body = stream.read(length)
    if stream.read(4) != struct.pack(">I", zlib.crc32(body, zlib.crc32(kind))):
        raise InputError(f"its {found} chunk is corrupt: the checksum is wrong.")
    return _text(kind, body, found, limit)


def _chunks(stream: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Each one's kind, and the start and length of its body, with the stream at that start."""
    if stream.read(len(_SIGNATURE)) != _SIGNATURE:
        raise InputError("it is not a PNG file, whatever its name. Export the card as PNG or JSON.")
    size, position = stream.seek(0, os.SEEK_END), len(_SIGNATURE)
    for _ in range(MAX_CHUNKS):
        stream.seek(position)
        if len(header := stream.read(8)) < 8:
            raise InputError(_CUT_SHORT)
        length, kind = struct.unpack(">I4s", header)
        if kind == b"IEND":
            return
        start = position + 8
        if (position := start + length + 4) > size:
            raise InputError(_CUT_SHORT)
        yield kind, start, length
    raise InputError(f"it has over {MAX_CHUNKS:,} chunks.")


def _text(kind: bytes, body: bytes, keyword: str, limit: int) -> bytes:
    text = body.partition(b"\0")[2]
    if kind == b"zTXt":
        return _inflated(text[1:], keyword, limit)
    if kind == b"iTXt":
        # A compression flag and method, then a language and a translated keyword.
        compressed, text = text[:1] == b"\1", text[2:].split(b"\0", 2)[-1]
        return _inflated(text, keyword, limit) if compressed else text
    return text


def _inflated(packed: bytes, keyword: str, limit: int) -> bytes:
    inflater = zlib.decompressobj()
    try:
        text = inflater.decompress(packed, limit + 1)
    except zlib.error:
        text = b""
    if len(text) > limit:
        raise InputError(f"its {keyword} chunk inflates to over {limit:,} bytes.")
    if not inflater.eof:
        raise InputError(f"its {keyword} chunk is corrupt: it does not inflate.")
    return text
