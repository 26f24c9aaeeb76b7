"""What an admin does with keys. Each action takes many names, and is done for all or for none."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial

from sqlalchemy.orm import Session

from audition.errors import ErrorCode, InputError
from audition.inputs.expiry import typed_expiry
from audition.inputs.spelling import folded
from audition.registry import audit, keys
from audition.registry.access_tables import Key
from audition.registry.database import Database
from audition.registry.people import People
from audition.registry.tables import now
from audition.schemas.keys import (
    LINK_EXPIRY,
    IssuedKey,
    KeyInfo,
    KeyRequest,
    check_count,
    raise_problems,
)
from audition.schemas.mail_merge import in_utc
from audition.schemas.role import Role

_LONGEST_LINK = timedelta(days=90)  # it lies in a mailbox all that time


@dataclass(frozen=True)
class KeyAdmin:
    """Its methods are those of `Client`, so that the CLI can use either."""

    registry: Database
    actor: str
    gateway_url: str | None
    # Whoever has the server's CLI can always make another admin.
    on_the_server: bool = False

    def list_keys(
        self, offset: int = 0, limit: int | None = None, *, search: str = ""
    ) -> list[KeyInfo]:
        with self.registry.read() as session:
            return [_info(key) for key in keys.everyone(session, offset, limit, search)]

    def create_keys(
        self,
        wanted: Sequence[KeyRequest],
        *,
        links: bool = False,
        link_expires: str = LINK_EXPIRY,
        skip_existing: bool = False,
        reason: str | None = None,
    ) -> list[IssuedKey]:
        check_count(len(wanted))
        link_end = self._link_end(link_expires) if links else None
        expiries = _expiries(wanted)
        with self.registry.write() as session:
            added = _add_all(session, wanted, expiries, skip_existing)
            session.flush()  # before the links, which refer to them
            issued = []
            for key, secret in added:
                self._record(session, "key.create", key, reason, key.expires_at)
                one = _issued(key)
                if link_end and key.role.covers(Role.VOTER):
                    one = self._link(session, key, link_end, reason)
                issued.append(one.model_copy(update={"key": secret}))
        return issued

    def create_links(
        self, names: Sequence[str], *, expires: str = LINK_EXPIRY, reason: str | None = None
    ) -> list[IssuedKey]:
        link_end = self._link_end(expires)
        with self.registry.write() as session:
            found = keys.held_by(session, names, "No link was made.")
            for key in found:
                if keys.has_expired(key):
                    raise InputError(
                        f"The key of {key.name} has expired, so no link was made. "
                        "Extend it first, with `audition keys expiry`."
                    )
                if not key.role.covers(Role.VOTER):
                    raise InputError(f"{key.name} is a {key.role}, who cannot use the console.")
            keys.end_login_tokens(session, found, links_only=True)
            return [self._link(session, key, link_end, reason) for key in found]

    def set_key_expiry(
        self, names: Sequence[str], expires: str, *, force: bool = False, reason: str | None = None
    ) -> list[KeyInfo]:
        expires_at = typed_expiry(expires, now())
        with self._keeping_an_admin(force) as session:
            found = keys.held_by(session, names, "No key was changed.")
            # The sessions and links that an expiry has ended stay ended.
            keys.end_login_tokens(session, list(filter(keys.has_expired, found)), links_only=False)
            for key in found:
                if key.expires_at != expires_at:
                    key.expires_at = expires_at
                    self._record(session, "key.set_expiry", key, reason, expires_at)
        return list(map(_info, found))

    def revoke_keys(
        self, names: Sequence[str], *, force: bool = False, reason: str | None = None
    ) -> list[KeyInfo]:
        with self._keeping_an_admin(force) as session:
            found = keys.revoke(session, *names)
            for key in found:
                audit.record(session, self.actor, "key.revoke", key.name, reason, role=key.role)
        return list(map(_info, found))

    @contextmanager
    def _keeping_an_admin(self, force: bool) -> Iterator[Session]:
        """A write that is undone if it brings forward the day on which no admin is left."""
        with self.registry.write() as session:
            before = keys.last_admin_expiry(session)
            yield session
            after = keys.last_admin_expiry(session)
            if force or self.on_the_server or (after and after >= (before or after)):
                return
            when = f" after {in_utc(after)}" if after else ""
            raise InputError(
                f"That would leave no admin{when}, and then only the server's own CLI could make "
                "one. First give another admin a key that lasts, or give --force (`force` in the "
                "API).",
                code=ErrorCode.LAST_ADMIN,
            )

    def _link_end(self, expires: str) -> datetime:
        if not self.gateway_url:
            raise InputError(
                "A sign-in link needs the gateway's address. Set `gateway.url` to where people's "
                "browsers reach it, such as https://audition.example.com."
            )
        at = typed_expiry(expires, now())
        if at is None or at > now() + _LONGEST_LINK:
            raise InputError(f"A sign-in link may last at most {_LONGEST_LINK.days} days.")
        return at

    def _link(self, session: Session, key: Key, end: datetime, reason: str | None) -> IssuedKey:
        token = keys.add_login_token(session, key, end, once=True)
        end = min(end, key.expires_at or end)
        self._record(session, "key.link", key, reason, end)
        return _issued(key, keys.sign_in_link(str(self.gateway_url), token), end)

    def _record(
        self, session: Session, action: str, key: Key, reason: str | None, end: datetime | None
    ) -> None:
        until = end.isoformat(timespec="seconds") if end else None
        audit.record(session, self.actor, action, key.name, reason, role=key.role, expires_at=until)


def _where(request: KeyRequest, place: int) -> str:
    return f"Name {place}" if request.line is None else f"Line {request.line}"


def _expiries(wanted: Sequence[KeyRequest]) -> list[datetime | InputError | None]:
    """Read before the write begins, since thousands of dates take a while."""
    read = cache(partial(typed_expiry, now=now()))
    found: list[datetime | InputError | None] = []
    for request in wanted:
        try:
            found.append(None if request.expires is None else read(request.expires))
        except InputError as error:
            found.append(error)
    return found


def _add_all(
    session: Session,
    wanted: Sequence[KeyRequest],
    expiries: Sequence[datetime | InputError | None],
    skip_existing: bool,
) -> list[tuple[Key, str]]:
    """Each new key with its secret, or an error that lists every problem."""
    people, held = People(session), keys.by_name(session)
    known = {key.name for key in keys.everyone(session)} if skip_existing else set()
    added, problems = [], []
    first_seen: dict[str, str] = {}
    for place, (request, expiry) in enumerate(zip(wanted, expiries, strict=True), start=1):
        where = _where(request, place)
        try:
            name = people.resolve(request.name)
            if name in known:  # even if revoked, or a second import would undo that
                continue
            person = name if people.meant_by(name) else folded(name)
            if person in first_seen:
                raise InputError(f"{name!r:.80} is the same person as {first_seen[person]}.")
            first_seen[person] = where.lower()
            if isinstance(expiry, InputError):
                raise expiry
            added.append(keys.add(session, name, request.role, expiry, held.get(name)))
        except InputError as error:
            if len(wanted) == 1 and request.line is None:
                raise
            problems.append((where, error))
    raise_problems(problems, "No key was created.")
    return added


def _info(key: Key) -> KeyInfo:
    return KeyInfo.model_validate(key, from_attributes=True)


def _issued(key: Key, link: str | None = None, link_end: datetime | None = None) -> IssuedKey:
    return IssuedKey(
        name=key.name, role=key.role, expires_at=key.expires_at, link=link, link_expires_at=link_end
    )
