"""The people in a plain list, a spreadsheet or a sign-up form's export."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from audition.errors import InputError, suggest
from audition.inputs.lists import Header, parse_list
from audition.inputs.spelling import plain_word
from audition.schemas.keys import MAX_KEYS_AT_ONCE, IssuedKey, KeyRequest, raise_problems
from audition.schemas.role import Role

# Headings, as `_heading` gives them. The first of these that a file has holds the names.
_NAME = (
    *("name", "keyname", "username", "handle", "login", "nickname", "user", "fullname"),
    *("displayname", "entrant", "participant", "teamname", "team", "names", "usernames"),
    *("users", "entrants", "participants", "nom", "nombre", "nome", "naam", "benutzername"),
    *("person", "people", "member", "members", "voter", "voters", "developer", "developers"),
)
# Such as `GitHub username`, but not `Model name`.
_NAME_OF_A_PERSON = re.compile(
    r".*(?:user|full|nick|screen|account|entrant|participant|person|member|voter|developer)names?"
    r"|.+(?:handle|login)"
)
_FIRST_NAME, _LAST_NAME = ("firstname", "givenname"), ("lastname", "surname", "familyname")
_EMAIL = ("email", "emailaddress", "emails", "mail")
_OF_THE_KEY = "(?:key|user|access|account|audition)?"
_ROLE = re.compile(_OF_THE_KEY + "roles?")
_EXPIRY = re.compile(
    _OF_THE_KEY + "(?:expir.*|dateofexpir.*|ends?(?:date|on)?|until|valid(?:until|till|to|through))"
)

_ADDRESS = re.compile(r"[^\s@<>]{1,64}@[^\s@<>]{1,255}\.\w{1,63}")
_NAME_AND_ADDRESS = re.compile(r"([^<>]+)<([^\s<>]+@[^\s<>]+)>")
_LIST_MARKER = re.compile(r"^(?:[-*\u2022]|\d+[.)])\s+")
_LIKE_EXPIRY = re.compile(r"never|\d+ ?[hdw][a-z]*|(?=.*\d{4}).*[\s./-].*", re.IGNORECASE)
_ROLES = {role.value: role for role in Role}

_NAME_COLUMN = "--name-column (Column of names, in the console)"

Warn = Callable[[str], None]


@dataclass(frozen=True)
class ListedPerson:
    request: KeyRequest
    other_cells: dict[str, str]  # by heading. They are for the mail merge, and go to no server


@dataclass(frozen=True)
class _Row:
    line: int
    name: str
    role: str
    expires: str
    other_cells: dict[str, str]


def parse_people(
    data: bytes, source: str, role: Role, expires: str | None, name_column: str | None, warn: Warn
) -> list[ListedPerson]:
    """`role` and `expires` are for the rows that have none of their own."""
    judge = partial(_judge, name_column=name_column)
    listing = parse_list(data, source, "names", judge, MAX_KEYS_AT_ONCE, warn)
    if listing.headings:
        rows = _by_heading(source, listing.headings, listing.rows, name_column, warn)
    elif name_column:
        raise InputError(f"{source} has no header row with the column {name_column!r}.")
    else:
        rows = _by_content(source, _without_title(source, listing.rows, warn))
    if not rows:
        raise InputError(f"{source} has no names.")
    problems = [(f"Line {row.line}", InputError(text)) for row in rows if (text := _problem(row))]
    raise_problems(problems, f"No key was created from {source}.")

    names = [_key_name(row.name) for row in rows]
    changed = [(r, n) for r, n in zip(rows, names, strict=True) if n != _composed(r.name)]
    if changed:
        row, name = changed[0]
        warn(
            f"A key's name has no spaces or apostrophes, so {row.name!r:.80} is {name:.80}. "
            f"Names changed so: {len(changed):,}."
        )
    if any(map(_ADDRESS.fullmatch, names)):
        warn("Some names are e-mail addresses. Everyone with a key sees an entrant's name.")
    return [
        ListedPerson(
            KeyRequest(
                name=name,
                role=_ROLES.get(plain_word(row.role), role),
                expires=row.expires or expires,
                line=row.line,
            ),
            ({"name_as_written": row.name} if changed else {}) | row.other_cells,
        )
        for row, name in zip(rows, names, strict=True)
    ]


def powerful_role_warnings(issued: Sequence[IssuedKey], asked: Role) -> list[str]:
    """People may have filled in their own role on a form."""
    return [
        f"The list gave the role {role} to: {', '.join(names)}."
        for role in (Role.ADMIN, Role.BACKEND)
        if role is not asked and (names := [each.name for each in issued if each.role is role])
    ]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _key_name(written: str) -> str:
    return "_".join(re.sub(r"['\u2019]|,(?= )", "", _composed(written)).split())


def _problem(row: _Row) -> str | None:
    if not row.name:
        return "It has no name."
    if row.role and plain_word(row.role) not in _ROLES:
        hint = suggest(row.role, _ROLES) or " If the column means something else, rename it."
        return f"The role {row.role!r:.60} is none of {', '.join(_ROLES)}.{hint}"
    *rest, last = row.name.split()
    if rest and last in _ROLES:
        return f"{row.name!r:.80} ends in a role. Put a comma between a name and its role."
    return None


def _heading(cell: str) -> str:
    """A form asks `What is your name?`, and may mark the question as required or optional."""
    bare = re.sub(r"[?*:#]", "", plain_word(cell))
    return re.sub(r"^(?:whatis)?(?:your)?(?:preferred)?|(?:optional|required)$", "", bare)


def _judge(cells: list[str], name_column: str | None) -> Header:
    has_role = any(plain_word(cell) in _ROLES for cell in cells) and sum(map(bool, cells)) > 1
    if has_role or any(map(_ADDRESS.fullmatch, cells)):
        return Header.NO  # though it may be the row of somebody who is called `user`
    headings = set(map(_heading, cells))
    if _heading(name_column or "name") in headings:
        return Header.SURELY
    known = headings & {*_NAME, *_FIRST_NAME, *_EMAIL}
    is_known = known or any(map(_NAME_OF_A_PERSON.fullmatch, headings))
    return Header.MAYBE if is_known and not name_column else Header.NO


def _by_heading(
    source: str,
    headings: list[str],
    rows: list[tuple[int, list[str]]],
    name_column: str | None,
    warn: Warn,
) -> list[_Row]:
    plain = list(map(_heading, headings))

    def column(choices: Collection[str]) -> list[int]:
        """The place of the first of them that the file has, if it has any."""
        found = [each for each in choices if each in plain][:1]
        if found and plain.count(found[0]) > 1:
            raise InputError(f"{source} has the column {found[0]} twice. Keep one.")
        return list(map(plain.index, found))

    def matching(pattern: re.Pattern[str]) -> list[int]:
        return column(list(filter(pattern.fullmatch, plain)))

    if name_column:
        name = column([_heading(name_column)])
    else:
        first, last = column(_FIRST_NAME), column(_LAST_NAME)
        name = column(_NAME) or matching(_NAME_OF_A_PERSON) or first or column(_EMAIL)
        if name == (first or column(["name"])):
            name += last
        if len(headings) > 1 and [plain[at] for at in name] != ["name"]:
            chosen = " and ".join(repr(headings[at]) for at in name)
            warn(f"The names come from {chosen}. {_NAME_COLUMN} chooses another.")
    role, expiry = matching(_ROLE), matching(_EXPIRY)
    used = role + expiry + [at for at in name if plain[at] == "name"]
    others = {heading: at for at, heading in enumerate(headings) if heading and at not in used}
    return [
        _Row(
            line,
            " ".join(cells[at] for at in name).strip(),
            "".join(cells[at] for at in role),
            "".join(cells[at] for at in expiry),
            {heading: cells[at] for heading, at in others.items()},
        )
        for line, cells in rows
    ]


def _without_title(
    source: str, rows: list[tuple[int, list[str]]], warn: Warn
) -> list[tuple[int, list[str]]]:
    """With no header, a title shows only by its words and by the empty row below it."""
    words = [len(_name_and_address(next(filter(None, cells)))[0].split()) for _, cells in rows]
    if not rows or words[0] < 2 or sum(map(bool, rows[0][1])) > 1:
        return rows
    line, first = rows[0][0], "".join(rows[0][1])
    lines = [each for each, _ in rows[1:]]
    if len(lines) > 1 and lines[0] > line + 1 and lines[1] == lines[0] + 1:
        warn(f"Skipped line {line} as a title: {first!r:.60}.")
        return rows[1:]
    if max(words[1:], default=1) == 1 and not _NAME_AND_ADDRESS.fullmatch(first):
        raise InputError(
            f"{source}, line {line}: {first!r:.60} could be a title, one name or several. "
            "Give each name a line, and put a line that says `name` above the first."
        )
    return rows


def _name_and_address(cell: str) -> tuple[str, str]:
    """As a mail program or a bulleted list has it."""
    cell = _LIST_MARKER.sub("", cell)
    found = _NAME_AND_ADDRESS.fullmatch(cell)
    return (found[1].strip(), found[2]) if found else (cell, "")


def _by_content(source: str, rows: list[tuple[int, list[str]]]) -> list[_Row]:
    """The name comes first. A role, an expiry and an e-mail address may follow in any order."""
    found = []
    start = min((cells.index(next(filter(None, cells))) for _, cells in rows), default=0)
    for line, cells in rows:
        name, address = _name_and_address(cells[start])
        rest = {"email": address} if address else {}
        for cell in filter(None, cells[start + 1 :]):
            kind = _kind_of(cell)
            if kind is None or kind in rest:
                raise InputError(
                    f"{source}, line {line}: {cell!r:.60} is not this person's role, expiry or "
                    "e-mail address. Give each name a line. Other columns need a header row in "
                    f"which one is `name`, or else {_NAME_COLUMN}."
                )
            rest[kind] = cell
        found.append(_Row(line, name, rest.pop("role", ""), rest.pop("expires", ""), rest))
    return found


def _kind_of(cell: str) -> str | None:
    if plain_word(cell) in _ROLES:
        return "role"
    if _ADDRESS.fullmatch(cell):
        return "email"
    return "expires" if _LIKE_EXPIRY.fullmatch(cell[:100]) else None
