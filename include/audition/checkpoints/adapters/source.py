"""Opening what was submitted: a whole model, or an adapter together with its base."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from audition.checkpoints.adapters.config import CONFIG, AdapterConfig, read_config
from audition.checkpoints.source import Source, is_adapter, read_json
from audition.checkpoints.tokenizer_files import TOKENIZER_FILES, has_tokenizer
from audition.errors import InputError
from audition.inputs.repo_names import check_revision, parse_repo
from audition.schemas.record import PinnedBase
from audition.schemas.spec import Spec

if TYPE_CHECKING:
    from audition.checkpoints.hub import Hub

ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
NAME_A_BASE = "with base_repo, or --base-repo"

_SETTINGS, _TEMPLATE = "tokenizer_config.json", "chat_template.jinja"
_KEPT_OF_THE_BASE = {_SETTINGS, _TEMPLATE, "chat_template.json"}
_CACHED = re.compile(r"models--([\w.-]+?)--([\w.-]+)/snapshots/([0-9a-f]{40})/?$")


class AdapterSource:
    """The base's files, but for the tokenizer, template and stop tokens that the adapter has."""

    def __init__(self, adapter: Source, config: AdapterConfig, base: Source) -> None:
        self.adapter, self.config, self.base = adapter, config, base
        self.name, self.private = adapter.name, adapter.private or base.private
        # Half of one tokenizer and half of another would be neither.
        hidden = set(TOKENIZER_FILES) - _KEPT_OF_THE_BASE if has_tokenizer(adapter) else set()
        if read_json(adapter, _SETTINGS).get("chat_template"):
            hidden.add(_TEMPLATE)
        own = (*TOKENIZER_FILES, "generation_config.json")
        self._owners = {file: base for file in base.files if file not in hidden}
        self._owners |= {file: adapter for file in adapter.files if file in own}
        self.files = sorted({*self._owners, _SETTINGS})

    @property
    def revision(self) -> str:
        return self.adapter.revision

    @property
    def card(self) -> Mapping[str, object]:
        return self.adapter.card

    def digests(self) -> Mapping[str, str]:
        """None, since the merged weights are in no file yet."""
        return {}

    @cached_property
    def _settings(self) -> bytes:
        settings = read_json(self._owners.get(_SETTINGS, self.adapter), _SETTINGS)
        if not (settings.get("chat_template") or _TEMPLATE in self.files):
            template = read_json(self.base, _SETTINGS).get("chat_template")
            settings |= {"chat_template": template} if template else {}
        return json.dumps(settings, ensure_ascii=False).encode()

    def read(self, file: str, start: int, length: int) -> tuple[bytes, int]:
        if file == _SETTINGS:
            return self._settings[start : start + length], len(self._settings)
        return self._owners.get(file, self.base).read(file, start, length)

    def fetch(self, file: str, scratch: Path) -> AbstractContextManager[Path]:
        return self._owners[file].fetch(file, scratch)


def open_model(
    hub: "Hub", spec: Spec, revision: str | None = None, base: PinnedBase | None = None
) -> Source:
    """`revision` and `base` are what an earlier preflight pinned."""
    source = hub.open(spec.model_repo, revision or spec.revision)
    pinned = base if base and source.revision == revision else None  # a folder may have changed
    return with_base(hub, source, spec.base_repo, pinned)


def with_base(
    hub: "Hub", source: Source, named: str | None = None, pinned: PinnedBase | None = None
) -> Source:
    """A source that is no adapter comes back as it is."""
    if not is_adapter(source):
        if named:
            raise InputError(
                f"base_repo is only for an adapter, and {source.name} is not one. Leave it out.",
                subject="base_repo",
            )
        return source
    config = read_config(source)
    if not any(file in source.files for file in ADAPTER_WEIGHTS):
        raise InputError(f"{source.name} has no {' or '.join(ADAPTER_WEIGHTS)}. Upload it.")
    repo = pinned.repo if pinned else named or _base_in_config(source.name, config)
    with about_the_base(source.name):
        base = hub.open(repo, pinned.revision if pinned else None)
    return AdapterSource(source, config, base)


def needs_no_token(hub: "Hub", repo: str) -> bool:
    """Whether it is public, and so is the base that it names. An outage raises."""
    try:
        source = hub.open(repo)
    except InputError:
        return False
    if is_adapter(source) and not source.private:
        with suppress(InputError):  # no token would mend its config
            return hub.is_public(_base_in_config(source.name, read_config(source)))
    return not source.private


def _base_in_config(name: str, config: AdapterConfig) -> str:
    """Always a Hub repo. A stranger's file must never lead to a folder of this machine."""
    named = config.base_model_name_or_path.strip()
    try:
        repo, revision = parse_repo(named)
        revision = check_revision(config.revision) if config.revision else revision
    except ValueError:
        said = f"gives its base as {named!r:.200}, which is not a Hub repo and revision"
        cached = _CACHED.search(named[-300:])
        guess = f" It was probably {cached[1]}/{cached[2]}@{cached[3]}." if cached else ""
        raise InputError(
            f"{CONFIG} in {name} {said if named else 'names no base'}. Name the base "
            f"{NAME_A_BASE}.{guess}",
            subject="base_repo",
        ) from None
    return f"{repo}@{revision}" if revision else repo


@contextmanager
def about_the_base(name: str) -> Iterator[None]:
    """Its submitter may never have typed the base's name."""
    try:
        yield
    except InputError as error:
        raise InputError(
            f"{name} is an adapter whose base cannot be used. {error} You can name another base "
            f"{NAME_A_BASE}.",
            subject="base_repo",
        ) from None


def pinned_base(source: Source) -> PinnedBase | None:
    if not isinstance(source, AdapterSource):
        return None
    return PinnedBase(repo=source.base.name, revision=source.base.revision)


def repos_of(source: Source) -> tuple[Source, ...]:
    return (source.adapter, source.base) if isinstance(source, AdapterSource) else (source,)
