"""Which person a typed name means.

`alice` and `Alice` are one person, stored under the spelling that came first. A name is resolved
where it is typed, so everything past that point compares names exactly. A home from before this
rule may hold both spellings: those stay two people.
"""

import unicodedata
from collections import defaultdict

from sqlalchemy import ColumnElement, SQLColumnExpression, func, or_, select, true, union
from sqlalchemy.orm import Session

from audition.errors import ErrorCode, InputError
from audition.inputs.spelling import folded
from audition.registry import logs
from audition.registry.access_tables import Backend, Consent, Key
from audition.registry.arena_tables import Voter
from audition.registry.submissions import OPERATOR
from audition.registry.tables import Submission
from audition.schemas import end_user


class People:
    """Every name that the registry holds, read once, for resolving many."""

    def __init__(self, session: Session) -> None:
        held = [select(each) for each in (Key.name, Submission.developer_uid, Backend.name)]
        for name in (Voter.name, Consent.name):  # there may be millions of end users
            is_id = name.startswith(end_user.ID_PREFIX) & (func.length(name) == end_user.ID_LENGTH)
            held.append(select(name).where(~is_id))
        self._spellings: defaultdict[str, list[str]] = defaultdict(list)
        for each in sorted({OPERATOR, *session.scalars(union(*held))}):
            self._spellings[folded(each)].append(each)

    def meant_by(self, typed: str) -> list[str]:
        """The stored names that it could mean."""
        spellings = self._spellings.get(folded(typed), [])
        return [typed] if typed in spellings else spellings

    def resolve(self, typed: str) -> str:
        meant = self.meant_by(typed)
        if len(meant) > 1:
            raise InputError(
                f"{typed!r:.80} is ambiguous: {' and '.join(meant)} are different people here. "
                "Spell it exactly as one of them.",
                code=ErrorCode.AMBIGUOUS_NAME,
            )
        return meant[0] if meant else unicodedata.normalize("NFC", typed)


def resolve(session: Session, typed: str) -> str:
    """The spelling under which this person is stored, or would be if they are new.

    It raises an InputError where two people could be meant. An end user's id stays as it is.
    """
    return typed if end_user.is_id(typed) else People(session).resolve(typed)


def name_contains(column: SQLColumnExpression[str], typed: str) -> ColumnElement[bool]:
    """SQLite knows the cases of ASCII alone, so the usual spellings are each tried."""
    text = unicodedata.normalize("NFC", logs.clean(typed).strip())
    spellings = sorted({text, text.lower(), text.upper(), text.title()})
    return or_(*(column.icontains(each, autoescape=True) for each in spellings)) if text else true()
