"""Who may submit an endpoint."""

import re
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from audition.settings.group import Group

_HOST = re.compile(r"(?:[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::([1-9][0-9]{0,4}))?")


class Endpoints(Group):
    """Submissions that are someone else's server."""

    developer_hosts: tuple[str, ...] = Field(
        (),
        description="The hosts where a developer's endpoint may be, each as `HOST` for https or "
        "as `HOST:PORT`.",
    )

    @field_validator("developer_hosts")
    @classmethod
    def _check_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        hosts = tuple(host.strip().lower() for host in hosts)
        for host in hosts:
            if not (found := _HOST.fullmatch(host)) or int(found[1] or 0) > 65535:
                raise ValueError(
                    "should each be like api.example.com or 10.0.0.5:8000, with no scheme, path "
                    "or wildcard"
                )
        return hosts

    def allows(self, url: str) -> bool:
        """`url` is a spec's, which has no userinfo and is in lower case up to its path."""
        scheme, address, *_ = urlsplit(url)
        if urlsplit(url).port:
            return address in self.developer_hosts
        spellings = {address, f"{address}:443"} if scheme == "https" else {f"{address}:80"}
        return not spellings.isdisjoint(self.developer_hosts)
