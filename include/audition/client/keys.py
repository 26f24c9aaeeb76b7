"""The client's methods for keys. All need an admin's key, and act on all of the names or none."""

from collections.abc import Sequence

from audition.client.transport import Transport
from audition.errors import InputError
from audition.schemas.keys import LINK_EXPIRY, IssuedKey, KeyInfo, KeyRequest, check_count
from audition.schemas.views import Page

_KEYS = "/api/v1/keys"


class KeyCalls:
    _http: Transport

    def list_keys(self, *, search: str = "") -> list[KeyInfo]:
        """Every key by name, with the revoked and the expired. `search` is part of a name."""
        return list(self._http.pages(Page[KeyInfo], _KEYS, search=search or None))

    def create_keys(
        self,
        wanted: Sequence[str | KeyRequest],
        *,
        links: bool = False,
        link_expires: str = LINK_EXPIRY,
        skip_existing: bool = False,
        reason: str | None = None,
    ) -> list[IssuedKey]:
        """A name alone gets a developer's key that never expires. The result is the only copy.

        `skip_existing` leaves out whoever has or had a key.
        """
        _check_list(wanted)
        body = {
            "keys": [
                {"name": each} if isinstance(each, str) else each.model_dump(exclude_defaults=True)
                for each in wanted
            ],
            "links": links,
            "link_expires": link_expires,
            "skip_existing": skip_existing,
            "reason": reason,
        }
        return self._http.read(list[IssuedKey], self._http.call("POST", _KEYS, body))

    def create_links(
        self, names: Sequence[str], *, expires: str = LINK_EXPIRY, reason: str | None = None
    ) -> list[IssuedKey]:
        """A new sign-in link for each. Their earlier links stop working."""
        _check_list(names)
        body = {"names": names, "expires": expires, "reason": reason}
        return self._http.read(list[IssuedKey], self._http.call("POST", f"{_KEYS}/links", body))

    def set_key_expiry(
        self, names: Sequence[str], expires: str, *, force: bool = False, reason: str | None = None
    ) -> list[KeyInfo]:
        """`expires` is such as "30d", "2027-03-31" or "never". An expired key works again.

        `force` is as for `revoke_keys`.
        """
        _check_list(names)
        body = {"names": names, "expires": expires, "force": force, "reason": reason}
        return self._http.read(list[KeyInfo], self._http.call("POST", f"{_KEYS}/expiry", body))

    def revoke_keys(
        self, names: Sequence[str], *, force: bool = False, reason: str | None = None
    ) -> list[KeyInfo]:
        """Without `force`, it is refused if no admin would be left, now or later."""
        _check_list(names)
        body = {"names": names, "force": force, "reason": reason}
        return self._http.read(list[KeyInfo], self._http.call("POST", f"{_KEYS}/revoke", body))


def _check_list(names: Sequence[object]) -> None:
    if isinstance(names, str):  # or each of its letters would be a name
        raise InputError(f"Give a list of names, such as [{names!r:.80}].")
    check_count(len(names))
