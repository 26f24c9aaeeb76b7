"""The tensors that quantizing changed most, in a file of the artifact's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from audition.artifacts.manifest import Manifest
from audition.artifacts.store import Store
from audition.schemas.record import TensorError

_FILE = "audition-worst-tensors.json"
_KEPT = 5
_MAX_BYTES = 100_000
_WORST: TypeAdapter[list[TensorError]] = TypeAdapter(
    Annotated[list[TensorError], Field(max_length=_KEPT)]
)


def write_worst(errors: Mapping[str, float], folder: Path) -> Path:
    names = sorted(errors, key=lambda name: (-errors[name], name))[:_KEPT]
    worst = [TensorError(name=name[:200], error=round(errors[name], 5)) for name in names]
    (folder / _FILE).write_bytes(_WORST.dump_json(worst, indent=2))
    return folder / _FILE


def was_quantized_here(manifest: Manifest) -> bool:
    """Its scheme cannot tell, since a model that arrived quantized has one too."""
    return _FILE in manifest.files


def stored_worst(store: Store, prefix: str | None) -> list[TensorError]:
    """Empty for an artifact in which nothing was quantized."""
    try:
        return _WORST.validate_json(store.read(f"{prefix}{_FILE}", _MAX_BYTES) or b"[]")
    except ValidationError:  # the predictor's check of every byte says what is wrong
        return []
