"""Who is calling, and what they may do. Routes and pages alike act only through a caller."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fastapi import Request
from sqlalchemy.orm import Session

from audition.gateway.refusals import Refusal
from audition.gateway.state import GatewayState
from audition.lifecycle.actions import Requester
from audition.registry import logs
from audition.registry.access_tables import Key
from audition.registry.tables import Submission
from audition.schemas.role import Role


@dataclass(frozen=True)
class Caller:
    gateway: GatewayState
    name: str
    role: Role
    base_url: str  # the gateway's, with no slash at its end

    @property
    def is_admin(self) -> bool:
        return self.role is Role.ADMIN

    @property
    def requester(self) -> Requester:
        return Requester(self.name, self.is_admin)

    @property
    def chat_reader(self) -> str | None:
        """The `owner` to whom people's chats are shown. An admin reads them all."""
        return None if self.is_admin else self.name

    def require(self, role: Role) -> None:
        if not self.role.covers(role):
            raise Refusal(
                403, f"This needs the role {role}, and your key has the role {self.role}."
            )

    def owns(self, developer_uid: str) -> bool:
        """Whether the caller may see and act on this developer's submissions."""
        return self.is_admin or (self.role is Role.DEVELOPER and self.name == developer_uid)

    def find(self, session: Session, submission_id: str) -> Submission:
        """Anybody's. Nothing is suggested for a misspelling, since that would list the others."""
        submission = session.get(Submission, logs.clean(submission_id))
        if submission is None:
            raise Refusal(404, f"There is no submission {submission_id!r:.80}.")
        return submission

    def find_own(self, session: Session, submission_id: str) -> Submission:
        self.require(Role.DEVELOPER)
        submission = self.find(session, submission_id)
        if not self.owns(submission.developer_uid):
            raise Refusal(403, f"{submission.id} is another developer's.")
        return submission

    @contextmanager
    def own(
        self, submission_id: str, *, write: bool = False
    ) -> Iterator[tuple[Session, Submission]]:
        registry = self.gateway.registry
        with registry.write() if write else registry.read() as session:
            yield session, self.find_own(session, submission_id)


def gateway_of(request: Request) -> GatewayState:
    gateway: GatewayState = request.app.state.gateway
    return gateway


def caller_of(request: Request, key: Key) -> Caller:
    """However the key was shown. The request counts against its rate."""
    gateway = gateway_of(request)
    gateway.rate_limit.take(key.name)
    base_url = gateway.settings.gateway.url or str(request.base_url)
    return Caller(gateway, key.name, key.role, base_url.rstrip("/"))
