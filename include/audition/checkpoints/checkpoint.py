"""What a model repo holds, from its listing, config and headers: no weights are fetched."""

import builtins
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audition.checkpoints.language_model import text_config
from audition.checkpoints.pickles import convert_pickle, pickle_size
from audition.checkpoints.source import WEIGHTS, FolderSource, Source, read_json
from audition.checkpoints.tensors import (
    MAX_HEADER_BYTES,
    MAX_TENSORS,
    Openable,
    Tensor,
    read_header,
)
from audition.errors import InputError

_MAX_SHARDS = 1000
_SAMPLE_BYTES = 1 << 16
_HEADER_SLACK, _HEADER_BYTES_A_TENSOR = 1_000_000, 400


@dataclass(frozen=True)
class Shard:
    file: str
    bytes: int
    tensors: dict[str, Tensor] | None  # None for a pickle, which has no header
    named: frozenset[str] | None = None  # the tensors that an index places in it


@dataclass(frozen=True)
class Checkpoint:
    source: Source
    config: dict[str, Any]
    shards: list[Shard]
    has_own_code: bool = False
    warnings: tuple[str, ...] = ()  # for its submitter
    text_only: bool = False  # `config` is of a language model, and other parts are left out

    @property
    def architecture(self) -> str:
        names = self.config.get("architectures")
        return str(names[0])[:100] if isinstance(names, list) and names else ""

    @property
    def model_type(self) -> str:
        return str(self.config.get("model_type", ""))[:100]

    @property
    def pickled(self) -> bool:
        return self.shards[0].tensors is None

    @property
    def bytes(self) -> int:
        return sum(shard.bytes for shard in self.shards)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: t for shard in self.shards for name, t in (shard.tensors or {}).items()}

    @property
    def names(self) -> list[str]:
        """Of its tensors. A pickle that has no index lists none."""
        return [name for each in self.shards for name in each.tensors or sorted(each.named or ())]

    @property
    def parameters(self) -> int:
        """Exact for safetensors; for pickles, an estimate from their size."""
        if self.pickled:
            half = str(self.config.get("dtype") or self.config.get("torch_dtype")).endswith("16")
            return self.bytes // (2 if half else 4)
        return count_parameters(self.tensors)

    def number(self, *keys: str) -> int | None:
        """A whole number from the config, under whichever of its names is there."""
        config = self.config | text_config(self.config)
        return next((config[key] for key in keys if type(config.get(key)) is int), None)

    def look_alike(self, first: str, second: str) -> bool:
        """Whether two tensors begin and end alike. Tokens that were added are at either end."""
        tensors = self.tensors
        one, other = tensors.get(first), tensors.get(second)
        if not (one and other and (one.dtype, one.shape) == (other.dtype, other.shape)):
            return False
        return not one.bytes or self._ends(first) == self._ends(second)

    def _ends(self, name: str) -> list[builtins.bytes]:
        file, tensor = next(
            (shard.file, shard.tensors[name])
            for shard in self.shards
            if shard.tensors and name in shard.tensors
        )
        length = min(tensor.bytes, _SAMPLE_BYTES)
        starts = (tensor.offset, tensor.offset + tensor.bytes - length)
        return [self.source.read(file, start, length)[0] for start in starts]

    def prepared(self, scratch: Path) -> AbstractContextManager["Checkpoint"]:
        """With whatever `open_shard` needs besides the shard."""
        return nullcontext(self)

    def open_shard(
        self, shard: Shard, scratch: Path
    ) -> AbstractContextManager[tuple[Openable, dict[str, Tensor]]]:
        """The shard's tensors as the model has them, and where to read them."""
        return self.open_stored(shard, scratch)

    @contextmanager
    def open_stored(self, shard: Shard, scratch: Path) -> Iterator[tuple[Path, dict[str, Tensor]]]:
        """The shard as a safetensors file on disk, converted if it is a pickle."""
        with self.source.fetch(shard.file, scratch) as path:
            if shard.tensors is not None:
                yield path, shard.tensors
                return
            converted = scratch / f"{shard.file}.converted"
            convert_pickle(path, converted, f"{shard.file} in {self.source.name}")
        try:
            tensors = read_header(FolderSource(scratch), converted.name)
            _require_as_named(self.source, shard, tensors)
            yield converted, tensors
        finally:
            converted.unlink()


def without_masks(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Older files also store their attention masks, which nothing reads and which may be -inf."""
    return {
        name: tensor
        for name, tensor in tensors.items()
        if not (
            name.endswith(".masked_bias") or (name.endswith(".bias") and len(tensor.shape) == 4)
        )
    }


def count_parameters(tensors: dict[str, Tensor]) -> int:
    return sum(tensor.elements for tensor in without_masks(tensors).values())


def read_checkpoint(source: Source) -> Checkpoint:
    weights = next((file for file in WEIGHTS if file in source.files), None)
    if weights is None:
        raise InputError(_why_no_weights(source))
    if "config.json" not in source.files:
        raise InputError(f"{source.name} has no config.json. Upload it beside the weights.")
    config = read_json(source, "config.json")
    # Only code inside transformers ever runs, so a pointer to the repo's own is dropped.
    has_own_code = bool(config.pop("auto_map", None))
    indexed = weights.endswith(".json")
    shards = _read_index(source, weights) if indexed else [read_shard(source, weights)]
    return Checkpoint(source, config, shards, has_own_code)


def _why_no_weights(source: Source) -> str:
    if "adapter_config.json" in source.files:
        base = read_json(source, "adapter_config.json").get("base_model_name_or_path")
        return (
            f"{source.name} is only an adapter, and a reward model must be whole. Merge it into "
            f"its base ({base!s:.100}), and name the result."
        )
    if any(file.endswith(".gguf") for file in source.files):
        return f"{source.name} has only GGUF files. Submit the model that they were made from."
    return f"{source.name} has no weights: expected one of {', '.join(WEIGHTS)}."


def read_shard(source: Source, file: str, named: frozenset[str] | None = None) -> Shard:
    if file.endswith(".bin"):
        return Shard(file, pickle_size(source, file), None, named)
    # The limit follows the index, so that a thousand shards cannot each have the largest header.
    limit = _HEADER_SLACK + _HEADER_BYTES_A_TENSOR * len(named) if named else MAX_HEADER_BYTES
    tensors = read_header(source, file, min(limit, MAX_HEADER_BYTES))
    shard = Shard(file, sum(tensor.bytes for tensor in tensors.values()), tensors, named)
    _require_as_named(source, shard, tensors)
    return shard


def _require_as_named(source: Source, shard: Shard, tensors: dict[str, Tensor]) -> None:
    if shard.named is not None and (odd := tensors.keys() ^ shard.named):
        raise InputError(
            f"{shard.file} in {source.name} and its index disagree about the tensor "
            f"{min(odd):.100}. Save and upload the model again."
        )


def _read_index(source: Source, index: str) -> list[Shard]:
    weight_map = read_json(source, index).get("weight_map")
    if not isinstance(weight_map, dict) or not weight_map:
        raise InputError(f"{index} in {source.name} has no weight_map. Save the model again.")
    named: dict[str, list[str]] = defaultdict(list)
    for name, file in weight_map.items():
        named[str(file)].append(name)
    if len(weight_map) > MAX_TENSORS or len(named) > _MAX_SHARDS:
        raise InputError(
            f"{index} in {source.name} names {len(weight_map):,} tensors in {len(named):,} shards. "
            f"The limits are {MAX_TENSORS:,} and {_MAX_SHARDS:,}. Save it in larger shards, or "
            "submit a smaller model."
        )
    suffix = Path(index.removesuffix(".index.json")).suffix
    for file in named:
        if file not in source.files or not file.endswith(suffix):
            raise InputError(f"{index} names {file:.100}, which {source.name} lacks. Upload it.")
    return [read_shard(source, file, frozenset(named[file])) for file in sorted(named)]
