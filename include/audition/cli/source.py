"""Turning SOURCE and its flags into a submission."""

# ruff: noqa: PTH111, PTH112, PTH113 (pathlib raises on text that cannot be a path; os.path says no)

import json
import os
from pathlib import Path
from typing import Any

from audition.documents import read_document
from audition.errors import InputError
from audition.settings import Settings
from audition.submission.spec import GenerationParams, Spec, parse_spec

_FILE_SUFFIXES = (".json", ".yaml", ".yml")


def spec_from(
    source: str, settings: Settings, assignments: list[str] | None = None, **flags: str | None
) -> Spec:
    """For the commands that do their work on this machine."""
    fields = fields_from(source, assignments, **flags)
    return parse_spec(fields, settings.limits, folders=settings.mode == "embedded")


def fields_from(source: str, assignments: list[str] | None, **flags: str | None) -> dict[str, Any]:
    """Flags win over a submission file's own fields."""
    path = Path(os.path.expanduser(source))
    if os.path.isfile(path) or (path.suffix.lower() in _FILE_SUFFIXES and not os.path.isdir(path)):
        fields = _read_file(path)
    else:
        fields = {"model_repo": _folder_or_repo(source, Path.cwd())}
    fields |= {name: value for name, value in flags.items() if value is not None}
    if reward := flags.get("reward_repo"):
        fields["reward_repo"] = _folder_or_repo(reward, Path.cwd())
    nested = fields.get("generation_params") or {}
    if assigned := dict(map(_assignment, assignments or ())):
        fields = {
            k: v
            for k, v in fields.items()
            if k not in assigned.keys() & GenerationParams.model_fields
        }
        fields["generation_params"] = nested | assigned if isinstance(nested, dict) else nested
    return fields


def _folder_or_repo(text: str, base: Path) -> str:
    path = base / os.path.expanduser(text.strip())
    if text.strip() and os.path.isdir(path):
        return str(path.resolve())
    if text.startswith((".", "/", "~")):
        raise InputError(f"There is no folder {text}.")
    return text


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, such as temperature=0.8, not {text!r:.80}.")
    try:
        return key.strip(), json.loads(value)
    except ValueError:
        return key.strip(), value


def _read_file(path: Path) -> dict[str, Any]:
    fields = read_document(path)
    if not isinstance(fields, dict):
        raise InputError(f"{path} should hold one submission, with a model_repo.")
    for key in ("model_repo", "reward_repo"):
        if isinstance(fields.get(key), str):
            fields[key] = _folder_or_repo(fields[key], path.resolve().parent)
    return fields
