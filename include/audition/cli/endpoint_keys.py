"""An endpoint's key, which the CLI alone reads from the environment."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from audition.cli import options
from audition.cli.output import say, show_record
from audition.errors import InputError
from audition.schemas.endpoint import checked_key, take_from_endpoint

_HELP = "The variable that holds the endpoint's key."
KeyEnv = Annotated[str | None, typer.Option("--key-env", metavar="NAME", help=_HELP)]


def with_key_apart(fields: Mapping[str, Any]) -> tuple[dict[str, Any], str | None]:
    """A submission's fields without `endpoint.key_env`, and the key that it leads to."""
    rest, name = take_from_endpoint(fields, "key_env")
    return rest, None if name in (None, "") else read_key(name)


def read_key(name: object) -> str:
    """What is not plainly a name is never quoted, since it may be the key, pasted by mistake."""
    name = name.strip().removeprefix("$") if isinstance(name, str) else ""
    if not re.fullmatch(r"[A-Za-z_]\w{0,99}", name, re.ASCII):
        raise InputError(
            "key_env should be the name of a variable, such as OPENAI_API_KEY, and not the key."
        )
    if key := checked_key(os.environ.get(name)):
        return key
    shown = name if name.isupper() else "that key_env names"
    raise InputError(f"The variable {shown} is unset or empty. Export the endpoint's key in it.")


def replace_key(
    submission: options.Id,
    key_env: Annotated[str, typer.Option("--key-env", metavar="NAME", help=_HELP)],
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """Give an endpoint a new key, once its server takes it. Its rating stays."""
    backend = options.submissions(reason=reason)
    backend.replace_key(submission, read_key(key_env))
    say("The key is replaced.")
    show_record(backend.record(submission), as_json, backend.thresholds)
