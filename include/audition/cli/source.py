"""Turning SOURCE and its flags into the fields of one submission, or of a list of them."""

# ruff: noqa: PTH110, PTH111, PTH112 (pathlib raises on text that cannot be a path; os.path says no)

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from audition.errors import InputError
from audition.inputs.documents import read_document
from audition.inputs.repo_names import is_hub_url
from audition.inputs.typed import typed_json
from audition.schemas.endpoint import take_from_endpoint
from audition.schemas.hub_token import take_hub_token
from audition.schemas.parsing import parse_spec
from audition.schemas.repo import is_folder
from audition.schemas.spec import NO_REWARD, GenerationParams, Spec
from audition.settings import Settings

MAX_ENTRIES = 100

_FILE_SUFFIXES = (".json", ".yaml", ".yml")
_SOURCES = ("model_repo", "reward_repo", "base_repo")


class SubmissionSource:
    """Flags win over a submission file's own fields, in each of its entries."""

    def __init__(
        self, text: str, assignments: list[str] | None, **flags: str | bool | None
    ) -> None:
        self.name = text
        self._assigned = dict(map(_assignment, assignments or ()))
        self._flags = with_folders({k: v for k, v in flags.items() if v is not None}, Path.cwd())
        file = _file_named(text)
        self._folder = file.resolve().parent if file else Path.cwd()
        document = _read(file) if file else {"model_repo": text}
        self.is_list = isinstance(document, list)
        self.entries: list[object] = document if isinstance(document, list) else [document]

    def fields(self, entry: object) -> dict[str, Any]:
        if isinstance(entry, str):
            entry = {"model_repo": entry}
        if not isinstance(entry, dict):
            raise InputError(
                "It should be a submission, with a model_repo, an endpoint or a blend."
            )
        own = {key: value for key, value in entry.items() if key not in self._flags}
        fields = with_folders(own, self._folder) | self._flags
        if not fields.get("base_repo") and (base := _local_base(fields.get("model_repo"))):
            fields["base_repo"] = base
        if self._assigned:
            for key in self._assigned.keys() & GenerationParams.model_fields:
                fields.pop(key, None)
            if isinstance(nested := fields.get("generation_params") or {}, dict):
                fields["generation_params"] = nested | self._assigned
        return fields

    def label(self, index: int) -> str:
        """How messages name an entry."""
        entry = self.entries[index]
        name = entry.get("model_name") if isinstance(entry, dict) else None
        return f"Entry {index + 1}" + (f" ({name:.40})" if name and isinstance(name, str) else "")


def spec_from(
    text: str, settings: Settings, assignments: list[str] | None = None, **flags: Any
) -> Spec:
    return spec_and_hub_token(text, settings, assignments, **flags)[0]


def spec_and_hub_token(
    text: str,
    settings: Settings,
    assignments: list[str] | None = None,
    *,
    folders: bool = True,
    **flags: str | None,
) -> tuple[Spec, str | None]:
    """For the commands that do their work on this machine, and on one model."""
    source = SubmissionSource(text, assignments, **flags)
    if len(source.entries) > 1:
        raise InputError(f"{text} holds a list, which only `submit` and `check` take.")
    fields, _ = take_from_endpoint(source.fields(source.entries[0]), "key_env")
    fields, hub_token = take_hub_token(fields)
    spec = parse_spec(fields, settings.limits, folders=folders)
    if not spec.model_repo:
        raise InputError(
            f"{text} has no model_repo. Only `submit` and `check` take its {spec.kind}."
        )
    return spec, hub_token


def _file_named(text: str) -> Path | None:
    for name in (_expanded(text), _expanded(text.strip())):
        if os.path.exists(name) and not os.path.isdir(name):
            return Path(name)
    named_like_one = name.lower().endswith(_FILE_SUFFIXES) and "\0" not in name
    return Path(name) if named_like_one and not (os.path.isdir(name) or is_hub_url(text)) else None


def _read(file: Path) -> object:
    document = read_document(file)
    if not (document and isinstance(document, dict | list)):
        raise InputError(f"{file} should hold a submission with a model_repo, or a list of them.")
    if isinstance(document, list) and len(document) > MAX_ENTRIES:
        raise InputError(f"{file} lists {len(document)} submissions. The most is {MAX_ENTRIES}.")
    return document


def with_folders(fields: dict[str, Any], base: Path) -> dict[str, Any]:
    named = [key for key in _SOURCES if isinstance(fields.get(key), str)]
    return fields | {key: _folder_or_repo(fields[key].strip(), base) for key in named}


def _folder_or_repo(text: str, base: Path) -> str:
    path = base / _expanded(text)
    if text.lower() not in ("", NO_REWARD) and os.path.isdir(path):
        return str(path.resolve())
    if text.startswith((".", "/", "~")):
        raise InputError(f"There is no folder {text:.200}.")
    return text


def _local_base(source: object) -> str | None:
    """The folder that a local adapter was trained from. Preflight follows no config to a folder."""
    if not (isinstance(source, str) and is_folder(source) and os.path.isdir(source)):
        return None
    from audition.checkpoints.source import FolderSource, is_adapter, read_json

    if not is_adapter(folder := FolderSource(Path(source))):
        return None
    named = read_json(folder, "adapter_config.json").get("base_model_name_or_path")
    path = _expanded(named) if isinstance(named, str) else ""
    return os.path.realpath(path) if os.path.isdir(path) else None


def _expanded(text: str) -> str:
    with suppress(ValueError):
        return os.path.expanduser(text)
    return text


def _assignment(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not (equals and key.strip() and value):
        raise InputError(f"--set takes KEY=VALUE, such as temperature=0.8, not {text!r:.80}.")
    if value.strip():
        with suppress(ValueError):
            return key.strip(), typed_json(value)
    return key.strip(), value
