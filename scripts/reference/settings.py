"""Every setting, from its field's description."""

import json
from collections.abc import Iterator

from pydantic.fields import FieldInfo

from audition.settings import Settings
from audition.settings.group import Group
from scripts.reference.markdown import table

_INTRODUCTION = """\
# Settings

Settings come from `audition.toml` in the home, and from `AUDITION_` variables, which win. A dot
in a name is a table in the file, and two underscores in a variable. Lists and tables in a
variable are JSON.

```toml
[stress]
requests = 3   # or AUDITION_STRESS__REQUESTS=3
```

Each task reads the file anew, and the gateway follows an edit within a second. If the edit is
not valid, the gateway logs why and keeps the last valid settings. Run `audition down` and
`audition up` after changing a variable, `mode`, `database_url`, `secret_key`, or a setting
under `airflow`, `cluster` or `gateway`."""


def blocks() -> Iterator[str]:
    fields = Settings.model_fields
    groups = {name: type(f.default) for name, f in fields.items() if isinstance(f.default, Group)}
    yield _INTRODUCTION
    yield _table({name: field for name, field in fields.items() if name not in groups})
    for name, group in groups.items():
        yield f"## {name}"
        yield group.__doc__ or ""
        yield _table({f"{name}.{key}": field for key, field in group.model_fields.items()})


def _table(fields: dict[str, FieldInfo]) -> str:
    rows = [(f"`{name}`", _default(f), f.description or "") for name, f in fields.items()]
    return table(("Setting", "Default", "Meaning"), rows)


def _default(field: FieldInfo) -> str:
    if field.default_factory or field.default is None:
        return ""
    return "`{}`".format(json.dumps(field.default, default=str).strip('"'))
