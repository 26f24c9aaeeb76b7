"""Every error code, from the text under it in `ErrorCode`."""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise

from audition.errors import ErrorCode
from scripts.reference.markdown import table

_INTRODUCTION = """\
# Error codes

The gateway answers a request that it refuses with a document like this one. `type` and `code`
name the HTTP status, and `error_code` says what went wrong.

```json
{"error": {"message": "...", "type": "not_found", "code": "not_found", "error_code": "no_such_key"}}
```

The client's exceptions have the same code as `.code`. A submission that failed or was rejected
has one in its record as `error_code`, and the codes with no status appear only there. Branch on
the code, since the wording of a message may change. A later version may add codes."""


def blocks() -> Iterator[str]:
    yield _INTRODUCTION
    rows = [(f"`{code}`", *described) for code, described in sorted(meanings().items())]
    yield table(("Code", "Status", "Meaning"), rows)


def meanings() -> dict[str, tuple[str, str]]:
    """Each code's HTTP statuses, and what it means."""
    found = dict.fromkeys(map(str, ErrorCode), ("", ""))
    [definition] = ast.parse(inspect.getsource(ErrorCode)).body
    for first, second in pairwise(ast.iter_child_nodes(definition)):
        match first, second:
            case ast.Assign(value=ast.Constant(str(code))), ast.Expr(ast.Constant(str(text))):
                *statuses, meaning = re.split(r"(?<=\d{3}): ", text, maxsplit=1)
                found[code] = "".join(statuses), meaning
    return found
