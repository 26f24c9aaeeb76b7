"""Where a model's files come from: the Hub, or a local folder."""

import codecs
import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import Any, Protocol

from audition.errors import InputError

# Each is several times the largest that is published.
_MAX_MB = {
    "config.json": 2,
    "generation_config.json": 2,
    "adapter_config.json": 2,
    "chat_template.jinja": 2,
    "chat_template.json": 2,
    "special_tokens_map.json": 2,
    "tokenizer_config.json": 10,
    "model.safetensors.index.json": 25,
    "pytorch_model.bin.index.json": 25,
}
_MAX_VOCABULARY_MB = 100
_MAX_NESTING = 32
_MAX_VALUES = 2_000_000  # parsed, a value takes up to 30 times the bytes that spell it
_MODEL_SUFFIXES = {".json", ".safetensors", ".bin", ".model", ".txt", ".jinja"}
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_ANY_WEIGHTS = re.compile(r".*\.safetensors|(?!training_args\.).*\.bin")


class Source(Protocol):
    """The top-level files of one model, at one revision."""

    name: str
    private: bool  # not everyone may read it

    @property
    def revision(self) -> str:
        """Names the content: a commit, or a digest of the files."""

    @property
    def files(self) -> Collection[str]: ...

    @property
    def card(self) -> Mapping[str, object]:
        """Its model card's metadata, where that came with its listing."""

    def digests(self) -> Mapping[str, str]:
        """By file, a digest of its content, where that takes no download."""

    def read(self, file: str, start: int, length: int) -> tuple[bytes, int]:
        """Up to `length` bytes from `start`, and the size of the whole file."""

    def fetch(self, file: str, scratch: Path) -> AbstractContextManager[Path]:
        """The file on disk. A copy that had to be downloaded is deleted on leaving."""


class FolderSource:
    def __init__(self, folder: Path) -> None:
        self.name = str(folder)
        self.private = True
        self.card: Mapping[str, object] = {}
        self._folder = folder
        try:
            self.files = sorted(path.name for path in folder.iterdir() if path.is_file())
        except OSError as error:
            raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from None

    @cached_property
    def revision(self) -> str:
        digest = hashlib.sha256()
        for file, content in self._digests.items():
            digest.update(file.encode() + bytes.fromhex(content))
        return digest.hexdigest()[:40]

    def digests(self) -> Mapping[str, str]:
        return self._digests

    @cached_property
    def _digests(self) -> dict[str, str]:
        found = {}
        for file in self.files:
            if Path(file).suffix in _MODEL_SUFFIXES:
                with self._open(file) as stream:
                    found[file] = hashlib.file_digest(stream, "sha256").hexdigest()
        return found

    def read(self, file: str, start: int, length: int) -> tuple[bytes, int]:
        with self._open(file) as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.seek(start)
            return stream.read(min(length, size)), size  # `read` allocates all that is asked for

    @contextmanager
    def fetch(self, file: str, scratch: Path) -> Iterator[Path]:
        yield self._folder / file

    def _open(self, file: str) -> BufferedReader:
        try:
            return (self._folder / file).open("rb")
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(f"Cannot read {file} in {self.name}: {error.strerror}.") from None


def is_adapter(source: Source) -> bool:
    """One that lies beside a whole model's weights is taken for a leftover of training."""
    return "adapter_config.json" in source.files and not set(WEIGHTS) & set(source.files)


def weight_files(source: Source) -> list[str]:
    return [file for file in source.files if _ANY_WEIGHTS.fullmatch(file)]


def require_readable_weights(source: Source) -> None:
    """A gated repo lists its files for anybody, so this reads from one."""
    if not (weights := weight_files(source)):
        raise InputError(f"{source.name} has no weights.")
    source.read(weights[0], 0, 1)


def read_whole(source: Source, file: str) -> bytes:
    megabytes = _MAX_MB.get(file, _MAX_VOCABULARY_MB)
    data, size = source.read(file, 0, megabytes * 10**6)
    if size > megabytes * 10**6:
        raise InputError(
            f"{file} in {source.name} is over the limit of {megabytes} MB. "
            "Upload it as transformers saves it."
        )
    return data.removeprefix(codecs.BOM_UTF8) if file.endswith(".json") else data


def parse_json(data: bytes) -> Any:
    """A stranger's JSON, in bounded memory. Raises ValueError."""
    if sum(map(data.count, (b",", b"[", b"{"))) > _MAX_VALUES:
        raise ValueError(f"it has over {_MAX_VALUES:,} values")
    too_deep = ValueError(f"it is nested over {_MAX_NESTING} deep")
    try:
        document = json.loads(data)
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(_MAX_NESTING + 1):
        inner: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                inner += (*value, *value.values())
            elif isinstance(value, list):
                inner += value
            elif isinstance(value, str):
                value.encode()  # half a surrogate pair could be neither printed nor stored
        if not (level := inner):
            return document
    raise too_deep


def read_json(source: Source, file: str) -> dict[str, Any]:
    """The object in a JSON file, or an empty one where the source has no such file."""
    if file not in source.files:
        return {}
    try:
        value = parse_json(read_whole(source, file))
    except ValueError as error:
        raise InputError(f"{file} in {source.name} is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InputError(f"{file} in {source.name} should hold a JSON object.")
    return value
