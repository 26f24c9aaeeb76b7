"""The text chunks of a PNG file. The picture is skipped, never decoded.

Pillow's `Image.text` decodes the picture to reach the text behind it, and bounds neither the
number of chunks nor the length of one. So this drives its chunk reader.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from PIL import PngImagePlugin

from audition.errors import InputError

MAX_CHUNKS = 100_000
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# How Pillow decodes each kind. Cards put UTF-8 in all three, so that is undone.
_TEXT_KINDS = {b"tEXt": "latin-1", b"zTXt": "latin-1", b"iTXt": "utf-8"}

_Chunk = tuple[bytes, int, int]  # its kind, and the start and length of its body


def find_text(stream: BinaryIO, keywords: Sequence[str], limit: int) -> bytes | None:
    """The text under the first of these keywords that the file has, of at most `limit` bytes."""
    if stream.read(len(_SIGNATURE)) != _SIGNATURE:
        raise InputError("it is not a PNG file, whatever its name. Export the card as PNG or JSON.")
    chunks: dict[str, _Chunk] = {}
    for kind, start, length in _chunks(stream):
        if kind in _TEXT_KINDS:
            keyword = stream.read(min(length, 80)).partition(b"\0")[0].decode("latin-1").lower()
            if keyword in keywords:
                chunks.setdefault(keyword, (kind, start, length))
    found = next((keyword for keyword in keywords if keyword in chunks), None)
    return _text(stream, chunks[found], f"its {found} chunk", limit) if found else None


def _chunks(stream: BinaryIO) -> Iterator[_Chunk]:
    """With the stream at the start of each one's body."""
    reader = PngImagePlugin.ChunkStream(stream)
    for _ in range(MAX_CHUNKS):
        try:
            kind, start, length = reader.read()
        except (SyntaxError, struct.error):
            raise InputError("it is cut short or corrupt. Download or export it again.") from None
        if kind == b"IEND":
            return
        yield kind, start, length
        stream.seek(start + length + 4)  # past the checksum
    raise InputError(f"it has over {MAX_CHUNKS:,} chunks.")


def _text(stream: BinaryIO, chunk: _Chunk, name: str, limit: int) -> bytes:
    kind, start, length = chunk
    if length > limit:
        raise InputError(f"{name} is over {limit:,} bytes.")
    PngImagePlugin.MAX_TEXT_CHUNK = limit  # how far it inflates, which is 1 MB by default
    reader = PngImagePlugin.PngStream(stream)
    stream.seek(start)
    try:
        reader.crc(kind, reader.call(kind, start, length))
    except SyntaxError:
        raise InputError(f"{name} is corrupt: its checksum or its header is wrong.") from None
    except ValueError:
        raise InputError(f"{name} inflates to over {limit:,} bytes.") from None
    if not (text := "".join(reader.im_text.values())):
        raise InputError(f"{name} is empty or corrupt: it does not inflate to any text.")
    return text.encode(_TEXT_KINDS[kind])
