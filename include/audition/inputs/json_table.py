"""Rows of JSON as a table, whose columns are their keys and those of the objects in them."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from audition.inputs.json_rows import Row
from audition.inputs.spelling import plain_word

_SAMPLED_ROWS = 50  # a row may leave out its keys that have no value
_NESTED = (list, dict)

KeyPath = tuple[str, ...]


class JsonTable:
    """`meta.chat_id` is a column, and so is `chat_id` where no other key has that name."""

    def __init__(
        self, rows: Iterator[tuple[int, Row]], is_header: Callable[[Collection[str]], bool]
    ) -> None:
        sample = list(islice(rows, _SAMPLED_ROWS))
        if len(sample) == 1 and not _is_a_row(sample[0][1], is_header):
            line, only = sample[0]
            sample = [(line, row) for row in _rows_within(only)]
        self._rows = chain(sample, rows)
        self._paths = _key_paths([row for _, row in sample[:_SAMPLED_ROWS]])
        self.headings = list(self._paths)
        self.first_keys = list(sample[0][1]) if sample else []

    def cells(
        self, columns: Sequence[str], nested: Collection[str] = ()
    ) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """As a CSV file would hold them, except that the `nested` ones stay as they were parsed."""
        paths = (self._paths.get(plain_word(name)) or name.split(".") for name in columns)
        wanted = [
            (first, rest, name in nested)
            for name, (first, *rest) in zip(columns, paths, strict=True)
        ]
        for line, row in self._rows:
            cells = []
            for first, rest, is_nested in wanted:
                value = row.get(first)
                for key in rest:
                    value = value.get(key) if isinstance(value, dict) else None
                if value is None:
                    value = ""
                elif not (is_nested or isinstance(value, str)):
                    value = json.dumps(value) if isinstance(value, _NESTED) else str(value)
                cells.append(value)
            yield line, tuple(cells)


def _is_a_row(only: Row, is_header: Callable[[Collection[str]], bool]) -> bool:
    has_a_cell = not all(isinstance(value, dict | list) for value in only.values())
    return has_a_cell and is_header(_key_paths([only]))


def _rows_within(only: Row) -> list[Row]:
    """One object may wrap the list, or hold the table in one of the forms that pandas writes."""
    values = list(only.values())
    if isinstance(only.get("columns"), list) and isinstance(only.get("data"), list):
        lists = (row for row in only["data"] if isinstance(row, list))
        return [dict(zip(map(str, only["columns"]), row, strict=False)) for row in lists]
    if values and all(
        isinstance(each, dict) and each.keys() == values[0].keys() for each in values
    ):
        if all(map(str.isdigit, only)):
            return values
        return [{key: column[index] for key, column in only.items()} for index in values[0]]
    if len(values) > 1 and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(only, row, strict=True)) for row in zip(*values, strict=True)]
    held = [v for v in values if isinstance(v, list) and v and all(isinstance(x, dict) for x in v)]
    return held[0] if len(held) == 1 else [only]


def _key_paths(sample: list[Row]) -> dict[str, KeyPath]:
    paths: dict[str, KeyPath] = {}
    inner: dict[str, set[KeyPath]] = defaultdict(set)
    for row in sample:
        for key, value in row.items():
            paths.setdefault(plain_word(key), (key,))
            for below in value if isinstance(value, dict) else ():
                paths.setdefault(f"{plain_word(key)}.{plain_word(below)}", (key, below))
                inner[plain_word(below)].add((key, below))
    return {name: found.pop() for name, found in inner.items() if len(found) == 1} | paths
