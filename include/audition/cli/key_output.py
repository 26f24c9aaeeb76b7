"""Handing over new keys and links, of which there is no other copy."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from audition.cli.output import say, show_json, show_long_table
from audition.errors import InputError
from audition.schemas.keys import IssuedKey
from audition.schemas.mail_merge import (
    LOOPBACK_WARNING,
    OtherCells,
    cells_of,
    mail_merge_csv,
    own_columns,
)
from audition.system.addresses import is_loopback

STANDARD_STREAM = Path("-")


def hand_over(
    issue: Callable[[], list[IssuedKey]],
    csv_file: Path | None,
    as_json: bool,
    *,
    single: bool,
    other_cells: OtherCells | None = None,
) -> list[IssuedKey]:
    """`issue` is called only once there is somewhere to put what it gives."""
    if csv_file == STANDARD_STREAM and as_json:
        raise InputError("--csv - and --json would both print. Give --csv a file.")
    if csv_file is None:
        issued = issue()
    elif csv_file == STANDARD_STREAM:
        issued = issue()
        sys.stdout.write(mail_merge_csv(issued, other_cells or {}))
    else:
        issued = _issue_to_file(issue, csv_file, other_cells or {})
    if as_json:
        documents = [each.model_dump(mode="json") for each in issued]
        show_json(documents[0] if single else documents)
    elif csv_file is None:
        _show(issued, single)
    if any(each.link and is_loopback(each.link) for each in issued):
        say(LOOPBACK_WARNING)
    return issued


def _issue_to_file(
    issue: Callable[[], list[IssuedKey]], file: Path, other_cells: OtherCells
) -> list[IssuedKey]:
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise InputError(f"{file} exists, and may hold earlier keys. Name a new file.") from None
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
    try:
        issued = issue()
    except BaseException:
        os.close(descriptor)
        file.unlink()
        raise
    text = mail_merge_csv(issued, other_cells)
    try:
        # Without the byte order mark, Excel misreads accents.
        with os.fdopen(descriptor, "w", encoding="utf-8-sig", newline="") as stream:
            stream.write(text)
    except OSError:
        say(f"They were made, but {file} could not be written. This is the only copy:")
        sys.stdout.write(text)
        raise
    say(f"Wrote {file}, which only you can read. Delete it once you have sent its secrets.")
    return issued


def _show(issued: Sequence[IssuedKey], single: bool) -> None:
    if single:
        print(*filter(None, (issued[0].key, issued[0].link)), sep="\n")
    elif issued:
        columns = own_columns(issued)
        headings = [each.removesuffix("_at").replace("_", " ").capitalize() for each in columns]
        show_long_table(headings, (cells_of(each, columns) for each in issued))
