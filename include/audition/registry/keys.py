"""Keys, and the login tokens that stand in for them. Only digests are stored.

The secrets are long and random, so a fast hash is enough.
"""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from audition.errors import ErrorCode, InputError, suggest
from audition.registry.access_tables import Key, LoginToken
from audition.registry.people import People, name_contains
from audition.registry.submissions import OPERATOR
from audition.registry.tables import now
from audition.schemas.keys import check_count, raise_problems
from audition.schemas.person import check_key_name, is_key_name
from audition.schemas.role import Role

NEVER = datetime.max.replace(tzinfo=UTC)
_UNREVOKED = Key.revoked_at.is_(None)
_MAX_SUGGESTIONS = 3  # each looks through every name, while other writers wait


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def _in_force() -> ColumnElement[bool]:
    return _UNREVOKED & (Key.expires_at.is_(None) | (Key.expires_at > now()))


def has_expired(key: Key) -> bool:
    return key.expires_at is not None and key.expires_at <= now()


def create(session: Session, name: str, role: Role) -> str:
    """The new key's secret, which cannot be had again."""
    name = People(session).resolve(name)
    return add(session, name, role, None, named(session, name))[1]


def add(
    session: Session, name: str, role: Role, expires_at: datetime | None, held: Key | None
) -> tuple[Key, str]:
    """For a resolved name. `held` is its key so far, which gives way if it has expired."""
    check_key_name(name)
    if name == OPERATOR and role is not Role.ADMIN:
        raise InputError(f"Only an admin may be named {OPERATOR}, who owns Airflow's submissions.")
    if held and not has_expired(held):
        raise InputError(f"{name} has a key already. Revoke it first, or choose another name.")
    if held:
        held.revoked_at = now()
    secret = f"aud_{secrets.token_urlsafe(32)}"
    key = Key(digest=_digest(secret), name=name, role=role, expires_at=expires_at)
    session.add(key)
    return key, secret


def named(session: Session, name: str) -> Key | None:
    """By its exact name. It may have expired."""
    query = select(Key).filter_by(name=name).where(_UNREVOKED)
    return session.scalar(query) if is_key_name(name) else None


def by_name(session: Session) -> dict[str, Key]:
    """What `named` gives, for every name."""
    return {key.name: key for key in session.scalars(select(Key).where(_UNREVOKED))}


def held_by(session: Session, names: Sequence[str], heading: str) -> list[Key]:
    """The keys of people as an admin typed them, or an error under `heading`."""
    check_count(len(names))
    people, held = People(session), by_name(session)
    found: dict[str, Key] = {}
    problems: list[tuple[str, InputError]] = []
    for place, typed in enumerate(names, start=1):
        try:
            name = people.resolve(typed)
            if name not in held:
                hint = suggest(typed, held) if len(problems) < _MAX_SUGGESTIONS else ""
                message = f"There is no key named {typed!r:.80}.{hint}"
                raise InputError(message, code=ErrorCode.NO_SUCH_KEY)
            found[name] = held[name]
        except InputError as error:
            if len(names) == 1:
                raise
            problems.append((f"Name {place}", error))
    raise_problems(problems, heading)
    return list(found.values())


def revoke(session: Session, *names: str) -> list[Key]:
    """Their login tokens end with them."""
    found = held_by(session, names, "No key was revoked.")
    for key in found:
        key.revoked_at = now()
    return found


def everyone(
    session: Session, offset: int = 0, limit: int | None = None, search: str = ""
) -> list[Key]:
    query = select(Key).where(name_contains(Key.name, search)).order_by(Key.name, Key.created_at)
    return list(session.scalars(query.offset(offset).limit(limit)))


def backend_names(session: Session) -> list[str]:
    """Also of revoked keys, whose users are still stored."""
    query = select(Key.name).filter_by(role=Role.BACKEND).distinct().order_by(Key.name)
    return list(session.scalars(query))


def last_admin_expiry(session: Session) -> datetime | None:
    """When the last admin's key ends, which may be NEVER. None if there is no admin now."""
    query = select(Key.expires_at).filter_by(role=Role.ADMIN).where(_in_force())
    return max((at or NEVER for at in session.scalars(query)), default=None)


def find(session: Session, secret: str) -> Key | None:
    return session.scalar(select(Key).filter_by(digest=_digest(secret)).where(_in_force()))


def expiry_notice(session: Session, secret: str) -> str | None:
    """What to tell whoever shows an expired key, or one of its login tokens."""
    token = session.get(LoginToken, _digest(secret))
    key = session.get(Key, token.key if token else _digest(secret))
    if key is None or key.revoked_at or not has_expired(key):
        return None
    return f"Your key expired at {key.expires_at:%Y-%m-%d %H:%M} UTC. Ask an admin to extend it."


def issue_login_token(
    session: Session, key: Key, lifetime: timedelta, *, once: bool = False
) -> str:
    session.execute(delete(LoginToken).where(LoginToken.expires_at < now()))
    return add_login_token(session, key, now() + lifetime, once=once)


def add_login_token(session: Session, key: Key, expires_at: datetime, *, once: bool) -> str:
    """It ends sooner if its key does."""
    secret = secrets.token_urlsafe(32)
    session.add(
        LoginToken(digest=_digest(secret), key=key.digest, once=once, expires_at=expires_at)
    )
    return secret


def sign_in_link(gateway_url: str, login_token: str) -> str:
    return f"{gateway_url.rstrip('/')}/console/sign-in?link={login_token}"


def find_by_login_token(session: Session, secret: str, *, once: bool = False) -> Key | None:
    """A token that is for `once` must then be ended."""
    valid = (
        LoginToken.digest == _digest(secret),
        LoginToken.once == once,
        LoginToken.expires_at > now(),
        _in_force(),
    )
    return session.scalar(select(Key).join(LoginToken).where(*valid))


def end_login_token(session: Session, secret: str) -> None:
    session.execute(delete(LoginToken).filter_by(digest=_digest(secret)))


def end_login_tokens(session: Session, keys: Collection[Key], *, links_only: bool) -> None:
    ending = delete(LoginToken).where(LoginToken.key.in_([key.digest for key in keys]))
    session.execute(ending.where(LoginToken.once) if links_only else ending)
