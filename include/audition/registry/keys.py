"""Keys, and the login tokens that stand in for them. Only digests are stored.

The secrets are long and random, so a fast hash is enough.
"""

import hashlib
import re
import secrets
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from audition.errors import InputError, suggest
from audition.registry.access_tables import Key, LoginToken
from audition.registry.submissions import OPERATOR
from audition.registry.tables import now
from audition.schemas.role import Role

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,63}")
_IN_FORCE = Key.revoked_at.is_(None)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def create(session: Session, name: str, role: Role) -> str:
    """The new key's secret, which cannot be had again."""
    if not _NAME.fullmatch(name):
        raise InputError(
            "A key's name is up to 64 letters, digits and _.@+- and starts with a letter or digit."
        )
    if name == OPERATOR and role is not Role.ADMIN:
        raise InputError(f"Only an admin may be named {OPERATOR}, who owns Airflow's submissions.")
    if named(session, name):
        raise InputError(f"{name} has a key already. Revoke it first, or choose another name.")
    secret = f"aud_{secrets.token_urlsafe(32)}"
    session.add(Key(digest=_digest(secret), name=name, role=role))
    return secret


def named(session: Session, name: str) -> Key | None:
    query = select(Key).filter_by(name=name).where(_IN_FORCE)
    return session.scalar(query) if _NAME.fullmatch(name) else None


def everyone(session: Session) -> list[Key]:
    return list(session.scalars(select(Key).order_by(Key.name, Key.created_at)))


def revoke(session: Session, name: str) -> None:
    """Its login tokens end with it."""
    key = named(session, name)
    if key is None:
        hint = suggest(name, session.scalars(select(Key.name).where(_IN_FORCE)))
        raise InputError(f"There is no key named {name!r:.80}.{hint}")
    key.revoked_at = now()


def find(session: Session, secret: str) -> Key | None:
    return session.scalar(select(Key).filter_by(digest=_digest(secret)).where(_IN_FORCE))


def issue_login_token(
    session: Session, key: Key, lifetime: timedelta, *, once: bool = False
) -> str:
    session.execute(delete(LoginToken).where(LoginToken.expires_at < now()))
    secret = secrets.token_urlsafe(32)
    session.add(
        LoginToken(digest=_digest(secret), key=key.digest, once=once, expires_at=now() + lifetime)
    )
    return secret


def find_by_login_token(session: Session, secret: str, *, once: bool = False) -> Key | None:
    """A token that is for `once` must then be ended."""
    valid = (
        LoginToken.digest == _digest(secret),
        LoginToken.once == once,
        LoginToken.expires_at > now(),
        _IN_FORCE,
    )
    return session.scalar(select(Key).join(LoginToken).where(*valid))


def end_login_token(session: Session, secret: str) -> None:
    session.execute(delete(LoginToken).filter_by(digest=_digest(secret)))
