"""What sets apart the submissions of one repo, whose ids differ only in their numbers.

It tells of formatters and private repos, so it is for those who may read the records.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from audition.schemas.blend import as_text
from audition.schemas.formatter import AUTO, PRESETS
from audition.schemas.repo import public_name
from audition.schemas.spec import Spec

_DEFAULTS = Spec().model_dump(mode="json")
_PRESETS = {name: preset.model_dump(mode="json") for name, preset in PRESETS.items()}
# Each is known only after preflight, and says nothing between two repos.
_COMMITS = {"commit": "model_repo", "base_commit": "base_repo", "reward_commit": "reward_repo"}


class Listed(Protocol):
    @property
    def submission_id(self) -> str: ...
    @property
    def variant_settings(self) -> Mapping[str, str]: ...


def variant_settings(
    spec: Mapping[str, Any], commit: str | None, base: str | None, reward: str | None
) -> dict[str, str]:
    """Those that are not defaults, as short text, with the commits of its three repos.

    `spec` is as it is stored: validating thousands of them would take most of a list's time.
    """
    found = {
        name: public_name(spec[name])
        for name in ("model_repo", "revision", "base_repo", "reward_repo", "scheme")
        if spec.get(name) and spec[name] != _DEFAULTS[name]
    }
    found |= {
        name: _formatter_name(spec[name])
        for name in ("formatter", "reward_formatter")
        if spec[name] != _DEFAULTS[name]
    }
    if blend := spec.get("blend"):
        return {"blend": as_text(blend)}  # its parameters are only the longest of its members'
    defaults = _DEFAULTS["generation_params"]
    for name, value in {**(spec.get("endpoint") or {}), **spec["generation_params"]}.items():
        if value != defaults.get(name):
            found[name] = _text(value)
    commits = zip(_COMMITS, (commit, base, reward), strict=True)
    return found | {name: each[:7] for name, each in commits if each}


def distinctions(listed: Iterable[Listed]) -> dict[str, str]:
    """By id, such as "temperature 0.7, formatter chatml". Blank where nothing listed differs."""
    families: dict[str, dict[str, Mapping[str, str]]] = defaultdict(dict)
    for each in listed:
        settings = each.variant_settings
        source = settings.get("model_repo") or settings.get("model", "")  # blends have neither
        families[source.lower()][each.submission_id] = settings
    found = {}
    for family in families.values():
        differing = _differing(list(family.values()))
        unset = ", ".join(name for name in differing if name not in _COMMITS)
        for id_, settings in family.items():
            own = ", ".join(f"{name} {settings[name]}" for name in differing if name in settings)
            found[id_] = own or (unset and f"default {unset}")
    return found


def _differing(family: list[Mapping[str, str]]) -> list[str]:
    names = dict.fromkeys(name for settings in family for name in settings)
    return [name for name in names if _differs(name, family)]


def _differs(name: str, family: list[Mapping[str, str]]) -> bool:
    if name not in _COMMITS:
        return len({each.get(name) for each in family}) > 1
    pinned = {(each.get(_COMMITS[name]), each[name]) for each in family if name in each}
    return len(pinned) > len({repo for repo, _ in pinned})


def _formatter_name(formatter: Any) -> str:
    if formatter == AUTO:
        return AUTO
    digest = hashlib.sha256(json.dumps(formatter, sort_keys=True).encode()).hexdigest()
    named = (name for name, preset in _PRESETS.items() if preset == formatter)
    return next(named, f"custom-{digest[:6]}")


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
