"""A submission's statuses, and the legal moves between them."""

from enum import StrEnum


class Status(StrEnum):
    PENDING = "pending"
    DEPLOYED = "deployed"
    FAILED = "failed"
    REJECTED = "rejected"
    INACTIVE = "inactive"
    TORNDOWN = "torndown"


# Every status also leads back to `pending` by a redeploy, which starts a new attempt.
MOVES: dict[Status, frozenset[Status]] = {
    Status.PENDING: frozenset({Status.DEPLOYED, Status.FAILED, Status.INACTIVE}),
    Status.DEPLOYED: frozenset({Status.REJECTED, Status.INACTIVE, Status.FAILED}),
    Status.REJECTED: frozenset({Status.DEPLOYED, Status.TORNDOWN}),
    Status.FAILED: frozenset({Status.TORNDOWN}),
    Status.INACTIVE: frozenset({Status.TORNDOWN}),
    Status.TORNDOWN: frozenset(),
}

ACTIVE = frozenset({Status.PENDING, Status.DEPLOYED})
ENDED = frozenset({Status.FAILED, Status.REJECTED, Status.INACTIVE})
EVALUABLE = frozenset({Status.DEPLOYED, Status.REJECTED, Status.INACTIVE})


class EvalStatus(StrEnum):
    PENDING = "pending"
    SUCCESS = "success"
    ERROR = "error"
