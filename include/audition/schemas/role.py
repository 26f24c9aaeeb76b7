"""What a key may do."""

from enum import StrEnum


class Role(StrEnum):
    """Each may do all that those before it may."""

    VOTER = "voter"
    DEVELOPER = "developer"
    ADMIN = "admin"

    def covers(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)
