"""Building an artifact straight into a local folder."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from audition.artifacts.folder import FolderStore
from audition.artifacts.manifest import MANIFEST, ArtifactWriter, Manifest
from audition.checkpoints.kernel import Device, kernel_for
from audition.checkpoints.preflight import read_chat_model, read_reward_model
from audition.checkpoints.quantizer import quantize
from audition.checkpoints.source import Source
from audition.checkpoints.tensorizer import tensorize
from audition.schemas.repo import is_folder
from audition.schemas.spec import Scheme


def is_artifact(source: str) -> bool:
    return is_folder(source) and Path(source, MANIFEST).exists()


def quantize_into(
    source: Source, target: Path, device: Device = "auto", scheme: Scheme = "w8a16"
) -> Manifest:
    return _build(partial(quantize, read_chat_model(source), scheme, kernel_for(device)), target)


def tensorize_into(source: Source, target: Path) -> Manifest:
    return _build(partial(tensorize, read_reward_model(source)), target)


def _build(build: Callable[[Path, ArtifactWriter], Manifest], target: Path) -> Manifest:
    """The target is filled only once the artifact is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as temporary:
        scratch = Path(temporary)
        manifest = build(scratch, ArtifactWriter(FolderStore(scratch), "built/"))
        target.mkdir(exist_ok=True)
        for name in (*manifest.files, MANIFEST):
            (scratch / "built" / name).rename(target / name)
    return manifest
