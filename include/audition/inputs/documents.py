"""The one reader of the YAML and JSON that people write.

A document comes back as dicts, lists, text, booleans and None, and from JSON also numbers. A YAML
number stays text until its field is known: a revision such as 0123456 is not octal, and 1:30 is
not 90.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import yaml

from audition.errors import InputError
from audition.inputs.text import MAX_USER_FILE_BYTES, point_out_odd_space, read_text

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader
else:
    from yaml import CSafeLoader as SafeLoader

MAX_DEPTH = 32
# What a YAML document may come to, counting each alias as a copy of what it stands for.
MAX_VALUES = 100_000
MAX_CHARACTERS = 20_000_000

Syntax = Literal["JSON", "YAML"]

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"
_YAML_TAG = "tag:yaml.org,2002:"


def read_document(file: Path, *, max_bytes: int = MAX_USER_FILE_BYTES) -> object:
    """JSON if the file's name says so, and otherwise YAML. An empty file is None."""
    syntax: Syntax = "JSON" if file.suffix.lower() == ".json" else "YAML"
    return parse_document(read_text(file, max_bytes=max_bytes), str(file), syntax)


def parse_document(text: str, name: str, syntax: Syntax = "YAML") -> object:
    """For text whose length the caller has bounded. Errors call it `name`."""
    text = text.removeprefix("\ufeff")
    try:
        return _parse_json(text) if syntax == "JSON" else _parse_yaml(text)
    except _Problem as problem:
        where = f" at line {problem.line}" if problem.line else ""
        advice = point_out_odd_space(text)
        raise InputError(f"{name} is not valid {syntax}{where}: {problem}.{advice}") from None


class _Problem(Exception):
    def __init__(self, text: str, line: int | None = None) -> None:
        super().__init__(text)
        self.line = line


class _TooLarge(_Problem):
    pass


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _parse_json(text: str) -> object:
    if not text.strip():
        return None
    problems: list[str] = []

    def mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
        seen: set[str] = set()
        problems.extend(filter(None, (_note_key(key, seen) for key, _ in pairs)))
        return dict(pairs)

    try:
        # Not strict, since a line break typed inside a string is meant.
        document = json.loads(text, strict=False, object_pairs_hook=mapping)
        json.dumps(document, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        raise _Problem(f"{error.object[error.start]!a} is half of a character") from None
    except json.JSONDecodeError as error:
        raise _Problem(_explain_json(error), error.lineno) from None
    except RecursionError:
        raise _Problem(_TOO_DEEP) from None
    except ValueError:
        raise _Problem("a number is too long") from None
    if _is_deeper(document, MAX_DEPTH):
        problems.append(_TOO_DEEP)
    if problems:
        # `json` does not say where. Nearly all JSON is YAML too, whose parser does.
        with suppress(yaml.YAMLError, UnicodeEncodeError, _TooLarge):
            _check_yaml(text)
        raise _Problem(problems[0])
    return document


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(child, levels - 1) for child in children)


def common_json_slip(error: json.JSONDecodeError) -> str | None:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and rest.startswith(("}", "]")):
        return f"no comma may come before {rest[0]}"
    if rest.startswith(("'", "\u201c", "\u201d", "\u2018")):
        return f'text needs straight double quotes ("), not {rest[0]}'
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments; a .yaml file may"
    return None


def _explain_json(error: json.JSONDecodeError) -> str:
    message = error.msg.removesuffix(" at")
    return common_json_slip(error) or f"{message[0].lower()}{message[1:]} at column {error.colno}"


def _note_key(key: str, seen: set[str]) -> str | None:
    if key in seen:
        return f"it gives {key!r:.60} twice"
    seen.add(key)
    return None


class _Loader(SafeLoader):
    pass


for _tag in ("int", "float", "timestamp", "value", "merge"):
    _Loader.add_constructor(_YAML_TAG + _tag, lambda _, node: node.value)
# "No" and "On" may be names. A field that wants a boolean still reads them as one.
_Loader.add_constructor(
    _YAML_TAG + "bool",
    lambda _, node: {"true": True, "false": False}.get(node.value.lower(), node.value),
)


def _parse_yaml(text: str) -> object:
    try:
        _check_yaml(text)
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        raise _explain_yaml(error, text) from None
    except (yaml.YAMLError, UnicodeEncodeError):
        odd = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = _line_at(text, odd.start()) if odd else None
        raise _Problem("it holds a control character", line) from None
    if len(documents) > 1:
        raise _Problem("it holds several documents. Write them as one list, without ---")
    return documents[0] if documents else None


def _explain_yaml(error: yaml.MarkedYAMLError, text: str) -> _Problem:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    written = "".join(text.split("\n")[line - 1 : line])
    message = error.problem or "it cannot be read"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        message += f" ({error.context} from line {error.context_mark.line + 1})"
    if "nesting depth" in message:  # the scanner reads ahead, and has a limit of its own
        message = _TOO_DEEP
    elif re.match(r" *\t", written):
        message = "indent with spaces, not tabs"
    elif re.search(r": +[{@*%`]|: [^\"']*: ", written):
        message += ". Put text in quotes if it starts with a symbol or holds a colon"
    return _Problem(message, line)


@dataclass
class _Extent:
    """How much a value holds once its aliases are followed."""

    values: int = 1
    characters: int = 0
    depth: int = 0
    anchor: str | None = None
    keys: set[str] | None = None  # of a mapping
    children: int = 0

    def add(self, child: "_Extent") -> None:
        self.values += child.values
        self.characters += child.characters
        self.depth = max(self.depth, child.depth + 1)
        self.children += 1

    @property
    def wants_key(self) -> bool:
        return self.keys is not None and self.children % 2 == 0


def _check_yaml(text: str) -> None:
    """Refuse from the stream of events, before anything is built."""
    whole = _Extent(values=0)
    parents = [_Extent()]
    anchors: dict[str | None, _Extent] = {}
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.CollectionEndEvent):
            done = parents.pop()
        elif isinstance(event, yaml.NodeEvent):
            done = _measure(event, parents[-1], anchors, line)
            whole.add(done)
            if len(parents) - 1 + done.depth > MAX_DEPTH:
                raise _Problem(_TOO_DEEP, line)
            if whole.values > MAX_VALUES or whole.characters > MAX_CHARACTERS:
                limits = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
                raise _TooLarge(f"with its aliases it comes to more than {limits}", line)
            if isinstance(event, yaml.CollectionStartEvent):
                parents.append(done)
                continue
        else:
            continue
        anchors[done.anchor] = done
        parents[-1].add(done)


def _measure(
    event: yaml.NodeEvent, parent: _Extent, anchors: dict[str | None, _Extent], line: int
) -> _Extent:
    if (tag := getattr(event, "tag", None)) not in (None, _YAML_TAG + "str"):
        raise _Problem(f"{tag!r:.60} is a tag. Put text in quotes if it starts with !", line)
    if parent.wants_key and parent.keys is not None:
        if not isinstance(event, yaml.ScalarEvent):
            raise _Problem("put text in quotes if it starts with { or [", line)
        if problem := _note_key(event.value, parent.keys):
            raise _Problem(problem, line)
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise _Problem(f"*{event.anchor:.60} names no &anchor that ends above it", line)
        return anchors[event.anchor]
    if isinstance(event, yaml.ScalarEvent):
        return _Extent(characters=len(event.value), anchor=event.anchor)
    keys: set[str] | None = set() if isinstance(event, yaml.MappingStartEvent) else None
    return _Extent(depth=1, anchor=event.anchor, keys=keys)
