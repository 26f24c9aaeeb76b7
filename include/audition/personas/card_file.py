"""The JSON in a character card's file: bare, inside a PNG, or inside a CHARX archive."""

import base64
import json
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO

from audition.errors import InputError
from audition.inputs.documents import parse_document
from audition.inputs.text import open_text, without_code_fence

# A card may carry pictures and a lorebook, so it is far larger than the files that people type.
MAX_CARD_BYTES = 20_000_000
MAX_CARD_VALUES = 500_000

SUFFIXES = (".json", ".png", ".charx")


def read_card_json(file: Path) -> object:
    """Numbers stay text. Errors call the file `it`."""
    with file.open("rb") as stream:
        match file.suffix.lower():
            case ".png":
                from audition.personas.png import find_text  # Pillow is slow to import

                return _parsed(_unwrapped(find_text(stream, ("ccv3", "chara"), MAX_CARD_BYTES)))
            case ".charx":
                return _parsed(_unzipped(stream))
        return _parsed(stream.read(MAX_CARD_BYTES + 1))


def _unzipped(stream: BinaryIO) -> bytes:
    try:
        with zipfile.ZipFile(stream) as archive:
            member = archive.getinfo("card.json")
            # `zipfile` does not bound how far its other methods inflate.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError("its card.json is packed in an unusual way. Export it again.")
            with archive.open(member) as card:
                return card.read(MAX_CARD_BYTES + 1)
    except KeyError:
        raise InputError("it has no card.json.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise InputError("it is cut short or corrupt. Download or export it again.") from None


def _unwrapped(text: bytes | None) -> bytes:
    if text is None:
        raise InputError(
            "it is only a picture, with no chara or ccv3 chunk. Editors and chat apps strip "
            "those, so use the file as it was exported."
        )
    if text.lstrip().startswith(b"{"):
        return text
    try:
        bare = text.translate(None, b" \t\r\n=")
        return base64.b64decode(bare + b"=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise InputError("its text chunk is not base64.") from None


def _parsed(data: bytes) -> object:
    if len(data) > MAX_CARD_BYTES:
        raise InputError(f"it is over {MAX_CARD_BYTES:,} bytes.")
    # Each value follows one of these, and takes far more memory than text once it is parsed.
    if sum(map(data.count, (b",", b"[", b"{"))) > MAX_CARD_VALUES:
        raise InputError(f"it has over {MAX_CARD_VALUES:,} commas and brackets.")
    # Laxer than `documents`: programs write these, and nobody can mend one inside a picture.
    text = without_code_fence(open_text(data, "it", errors="surrogatepass").read())
    if not text.strip():
        raise InputError("it is empty.")
    try:
        return json.loads(text, strict=False, parse_int=str, parse_float=str)
    except json.JSONDecodeError:
        return parse_document(text, "it", "JSON")  # which says what to mend
    except RecursionError:
        raise InputError("it is nested too deeply.") from None
