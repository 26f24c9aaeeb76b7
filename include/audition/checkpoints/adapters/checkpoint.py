"""An adapter and its base, as the one checkpoint that merging them would give."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from audition.checkpoints.adapters.changes import Change, read_changes
from audition.checkpoints.adapters.merging import FIRST_OFFSET, MergedFile, MergedTensor
from audition.checkpoints.adapters.placement import Placement, place
from audition.checkpoints.adapters.source import (
    ADAPTER_WEIGHTS,
    NAME_A_BASE,
    AdapterSource,
    about_the_base,
)
from audition.checkpoints.architectures import in_role
from audition.checkpoints.checkpoint import Checkpoint, Shard, read_checkpoint, read_shard
from audition.checkpoints.contents import TABLES, Contents, sign_of_quantizing
from audition.checkpoints.families import HEAD
from audition.checkpoints.source import is_adapter
from audition.checkpoints.tensors import (
    FLOATS,
    Openable,
    Tensor,
    decode,
    read_chunks,
    require_finite,
)
from audition.errors import InputError, PlatformError
from audition.inputs.repo_names import parse_repo

_QUANTIZED_NAME = re.compile(
    r"(?:[-_.](?:unsloth|bnb|nf4|gptq|awq|fp8|int[48]|[48]-?bits?|w[48]a16|quantized))+$", re.I
)


@dataclass(frozen=True, kw_only=True)
class MergedCheckpoint(Checkpoint):
    source: AdapterSource
    base: Checkpoint
    weights: Shard  # the adapter's
    # A pickle has no header, so these are None until the adapter's, and then the base's, is open.
    changes: dict[str, Change] | None
    placement: Placement | None
    path: Path | None = None  # of the adapter's tensors, once they are fetched

    @property
    def bytes(self) -> int:
        return self.base.bytes + self.weights.bytes

    @property
    def parameters(self) -> int:
        return self.base.parameters if self.pickled else super().parameters

    def look_alike(self, first: str, second: str) -> bool:
        placed = self.placement.placed if self.placement else {}
        one, other = (placed[name].change if name in placed else None for name in (first, second))
        return one is other and self.base.look_alike(first, second)

    @contextmanager
    def prepared(self, scratch: Path) -> Iterator[Checkpoint]:
        """The adapter stays on disk throughout, and is checked before the base is downloaded."""
        adapter = Checkpoint(self.source.adapter, {}, [self.weights])
        with adapter.open_stored(self.weights, scratch) as (path, tensors):
            with path.open("rb") as stream:
                for name, tensor in tensors.items():
                    for data in read_chunks(tensor, stream) if tensor.dtype in FLOATS else ():
                        require_finite(name, decode(data, tensor.dtype))
            weights = replace(self.weights, tensors=tensors)
            yield replace(_merged(self.source, self.base, weights), path=path)

    @contextmanager
    def open_shard(
        self, shard: Shard, scratch: Path
    ) -> Iterator[tuple[Openable, dict[str, Tensor]]]:
        if self.path is None or self.changes is None:
            raise PlatformError("The adapter has not been fetched.")
        stored = next(each for each in self.base.shards if each.file == shard.file)
        with self.base.open_shard(stored, scratch) as (file, tensors):
            placement = self.placement or place(self.source, self.changes, self.base, tensors)
            changed = _changed(placement, tensors)
            results = {name: each.result for name, each in changed.items()}
            yield MergedFile(file, self.path, list(changed.values())), tensors | results


def read_merged(source: AdapterSource) -> MergedCheckpoint:
    if is_adapter(source.base):
        raise InputError(
            f"The base of {source.name} is {source.base.name}, which is an adapter too. Merge "
            f"that into its own base, and name the result {NAME_A_BASE}."
        )
    with about_the_base(source.name):
        base = in_role(read_checkpoint(source.base), "chat")
    _require_full_precision(source, base)
    if not base.pickled:
        with about_the_base(source.name):
            Contents(base).check(Contents(base).keep(base.tensors))
    file = next(file for file in ADAPTER_WEIGHTS if file in source.adapter.files)
    return _merged(source, base, read_shard(source.adapter, file))


def _merged(source: AdapterSource, base: Checkpoint, weights: Shard) -> MergedCheckpoint:
    changes, placement, shards = None, None, base.shards
    if weights.tensors is not None:
        changes = read_changes(source, weights.tensors, base)
        if names := base.names:
            placement = place(source, changes, base, names)
            shards = [_merged_shard(placement, shard) for shard in shards]
    merged = MergedCheckpoint(
        source=source,
        config=base.config,
        shards=shards,
        warnings=(*base.warnings, *(placement.warnings if placement else ())),
        text_only=base.text_only,
        base=base,
        weights=weights,
        changes=changes,
        placement=placement,
    )
    rows = {t.shape[:1] for name, t in merged.tensors.items() if name.endswith((HEAD, *TABLES))}
    if len(rows) > 1:
        raise InputError(
            f"{source.name} resizes only one of the embedding table and the head. Save it with "
            "save_embedding_layers=True."
        )
    return merged


def _merged_shard(placement: Placement, shard: Shard) -> Shard:
    if shard.tensors is None:
        return shard
    results = {name: each.result for name, each in _changed(placement, shard.tensors).items()}
    return replace(shard, tensors=shard.tensors | results)


def _changed(placement: Placement, tensors: dict[str, Tensor]) -> dict[str, MergedTensor]:
    """Those of the merged model that start from one of `tensors`."""
    changed, offset = {}, FIRST_OFFSET
    for name, (start_name, change) in placement.placed.items():
        if start := tensors.get(start_name):
            result = Tensor(start.dtype, placement.merged_shape(name, start), offset)
            changed[name] = MergedTensor(result, start, change)
            offset += result.bytes
    return changed


def _require_full_precision(source: AdapterSource, base: Checkpoint) -> None:
    if not (sign := sign_of_quantizing(base, base.tensors)):
        return
    name = source.base.name
    original = _QUANTIZED_NAME.sub("", name)
    with suppress(ValueError):  # transformers used to note what a model was loaded from
        noted = parse_repo(str(base.config.get("_name_or_path", "")))[0]
        original = noted if "/" in noted and not _QUANTIZED_NAME.search(noted) else original
    guess = f" That is probably {original}." if original != name else " Its model card should say."
    raise InputError(
        f"The base of {source.name} is {name}, which is quantized ({sign}). Name the 16- or 32-bit "
        f"model that it was made from {NAME_A_BASE}.{guess}"
    )
