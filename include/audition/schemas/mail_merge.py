"""New keys and links as a table, for sending each to its holder."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from audition.inputs.spelling import folded
from audition.schemas.keys import IssuedKey

LOOPBACK_WARNING = (
    "The links work only on the gateway's own machine. For others, set `gateway.url`."
)

# Also after a separator, where a spreadsheet that expects another one would start a cell.
_FORMULA = re.compile(r"""(^|[,;])(?=[ "]*[=+@\uff1d\uff0b\uff0d\uff20-])""")

OtherCells = Mapping[str, Mapping[str, str]]  # by a name as the file had it, and by heading


def mail_merge_csv(issued: Sequence[IssuedKey], other_cells: OtherCells) -> str:
    own = own_columns(issued)
    others = list(dict.fromkeys(heading for cells in other_cells.values() for heading in cells))
    by_person = {folded(name): cells for name, cells in other_cells.items()}
    rows = [[*own, *(f"{each} (given)" if each.lower() in own else each for each in others)]]
    for each in issued:
        theirs = other_cells.get(each.name) or by_person.get(folded(each.name), {})
        rows.append([*cells_of(each, own), *(theirs.get(heading, "") for heading in others)])
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def _as_text(cell: str) -> str:
    one_line = " ".join("".join(c if c.isprintable() else " " for c in cell).split())
    return _FORMULA.sub(r"\1'", one_line)


def own_columns(issued: Sequence[IssuedKey]) -> list[str]:
    columns = ["name", "role", "expires_at"]
    if any(each.key for each in issued):
        columns.append("key")
    return columns + ["link", "link_expires_at"] * any(each.link for each in issued)


def cells_of(issued: IssuedKey, columns: Sequence[str]) -> list[str]:
    values = (getattr(issued, column) for column in columns)
    return [in_utc(each) if isinstance(each, datetime) else str(each or "") for each in values]


def in_utc(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
