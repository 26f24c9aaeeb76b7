"""Writing a local file atomically."""

import os
import tempfile
from pathlib import Path


def write_private(file: Path, text: str, *, replace: bool = True) -> None:
    """Write a file that only its owner can read, and that nobody ever sees half written."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())  # or a power cut could leave an empty key under its name
    try:
        (os.replace if replace else os.link)(draft.name, file)
    except FileExistsError:
        pass
    finally:
        Path(draft.name).unlink(missing_ok=True)
