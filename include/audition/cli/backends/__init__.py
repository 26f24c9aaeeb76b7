"""What the commands act on: this machine's registry, or the gateway in the setting `url`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from audition.errors import InputError
from audition.personas.persona import Persona
from audition.schemas.chat import ChatRequest
from audition.schemas.digits import Thresholds
from audition.schemas.erasure import Erasure
from audition.schemas.flags import FlaggedReply, Ruling
from audition.schemas.flow import Flow
from audition.schemas.record import LogLine, Preflight, Record
from audition.schemas.report import Report
from audition.schemas.spec import Spec
from audition.schemas.standing import Winner
from audition.schemas.summary import Summary
from audition.schemas.training import Training
from audition.schemas.views import (
    BlindBattle,
    ChatReply,
    Comparison,
    Outcome,
    Page,
    Row,
    Rules,
    Usage,
    VoterRow,
)


def refuse_user(user: str | None) -> None:
    """On the server itself there is no key, and so no backend."""
    if user is not None:
        raise InputError("--user is for a backend key. Set AUDITION_URL and AUDITION_KEY.")


@dataclass(frozen=True)
class Secrets:
    """What a submission file gives beside its spec."""

    endpoint_key: str | None = field(default=None, repr=False)
    hub_token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class StartedRun:
    submission_id: str
    logged_before: int  # the number of the last log line that is older than this run
    is_running: Callable[[], bool]


class Submissions(Protocol):
    def parse(self, fields: Mapping[str, Any]) -> Spec: ...

    def check(self, spec: Spec, secrets: Secrets) -> Preflight: ...

    def quota_left(self) -> int | None:
        """How many more may be submitted now, if there is a quota."""

    def entries_left(self) -> int | None:
        """How many more may be entered today, if a competition limits that."""

    def thresholds(self) -> Thresholds:
        """What the gates hold scores against today."""

    def submit(self, spec: Spec, secrets: Secrets) -> StartedRun:
        """After a check, so that a typing mistake leaves no record and starts nothing."""

    def start(self, flow: Flow, submission_id: str, key: str | None = None) -> StartedRun:
        """A redeploy, an evaluation or a teardown. `key` is an endpoint's."""

    def replace_key(self, submission_id: str, key: str) -> None: ...

    def deactivate(self, submission_id: str) -> None: ...

    def record(self, submission_id: str) -> Record: ...

    def records(self) -> list[Record]:
        """The oldest first."""

    def summaries(self) -> list[Summary]:
        """The same, with only what a list shows."""

    def compare(self, submission_ids: Sequence[str]) -> Comparison: ...

    def log(self, submission_id: str, after: int) -> list[LogLine]: ...

    def personas(self) -> Sequence[Persona]:
        """Those of a gateway come without their probes."""

    def is_serving(self, submission_id: str) -> bool: ...

    def chat(
        self,
        submission_id: str,
        request: ChatRequest,
        on_text: Callable[[str], None],
        *,
        share: bool = False,
        user: str | None = None,
    ) -> ChatReply:
        """`on_text` gets the reply, in pieces where it can be had so."""


class Voting(Protocol):
    """Where one voter votes."""

    def require_pair(self) -> None:
        """Refuse now, and not after the first message, if there is nobody to battle."""

    def sharing(self) -> bool | None:
        """Whether the voter agreed to share their chats, if they have been asked."""

    def set_sharing(self, share: bool) -> None: ...

    def battle(self, request: ChatRequest, *, share: bool) -> BlindBattle: ...

    def vote(self, battle_id: str, winner: Winner) -> Outcome: ...


class ArenaBackend(Protocol):
    def rules(self) -> Rules: ...

    def leaderboard(self) -> list[Row]: ...

    def report(self, submission_ids: Sequence[str], include: str | None) -> Report: ...

    def voting_as(self, voter: str | None, user: str | None) -> Voting: ...

    def pin_baseline(self, submission_id: str) -> None: ...

    def unpin_baseline(self) -> None: ...

    def voters(self, excluded: Mapping[str, bool], *, flagged: bool, search: str) -> list[VoterRow]:
        """Everyone, or only the flagged, after excluding or including those named."""

    def find_user(self, name: str, backend: str | None) -> VoterRow: ...

    def erase(self, name: str, backend: str | None) -> Erasure:
        """A voter, or one of that backend's users."""

    def export_votes(self) -> Iterable[str]: ...

    def export_preferences(self, submission_id: str | None) -> Iterable[str]:
        """The lines of one submission's, or else of the whole arena's."""

    def flags(
        self, submission_id: str | None, *, unruled: bool, limit: int, offset: int
    ) -> Page[FlaggedReply]: ...

    def rule_on_flag(self, reply_id: str, *, unsafe: bool) -> Ruling: ...

    def export_rulings(self) -> Iterable[str]: ...

    def usage(self, submission_id: str) -> list[Usage]:
        """By the hour, for a day."""

    def exposition(self) -> Iterable[str]:
        """The platform's metrics and everyone's usage, in Prometheus's format."""


class TrainingsBackend(Protocol):
    """The methods are those of `Client`, which is the backend for a gateway."""

    def train_reward(
        self, base_repo: str | None = None, *, enter: bool = False, reason: str | None = None
    ) -> Training: ...

    def training(self, training_id: int) -> Training: ...

    def trainings(self) -> list[Training]: ...

    def training_logs(self, training_id: int, *, after: int = 0) -> list[LogLine]: ...

    def download_reward(self, training_id: int, folder: str | Path) -> None: ...

    def enter_best(self, training_id: int, *, reason: str | None = None) -> Record: ...

    def delete_training(self, training_id: int, *, reason: str | None = None) -> Training: ...
