"""The client of a gateway's /api/v1."""

import re
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import quote

from audition.client import transport
from audition.client.audit import AuditCalls
from audition.client.baseline import BaselineCalls
from audition.client.capacity import CapacityCalls
from audition.client.competitions import CompetitionCalls
from audition.client.disqualifications import DisqualificationCalls
from audition.client.keys import KeyCalls
from audition.client.model_folder import save_model
from audition.client.webhook import WebhookCalls
from audition.errors import InputError
from audition.report.page import report_html
from audition.schemas import end_user
from audition.schemas.chat import ChatRequest
from audition.schemas.endpoint import take_from_endpoint
from audition.schemas.erasure import Erasure
from audition.schemas.flags import FlaggedReply, Ruling
from audition.schemas.hub_token import take_hub_token
from audition.schemas.live import LiveMeasures
from audition.schemas.record import LogLine, Preflight, Record
from audition.schemas.report import Report
from audition.schemas.standing import Winner
from audition.schemas.status import Status
from audition.schemas.summary import Summary
from audition.schemas.training import Training
from audition.schemas.views import (
    BlindBattle,
    ChatReply,
    Outcome,
    Page,
    Row,
    Sharing,
    Thumb,
    Usage,
    VoterRow,
)
from audition.system.files import write_private

POLL_SECONDS = 1.0
_KEY = "An endpoint's key"
_TRAININGS = "/api/v1/trainings"

Awaited = TypeVar("Awaited", Record, Training)


class Client(
    AuditCalls,
    BaselineCalls,
    CapacityCalls,
    DisqualificationCalls,
    KeyCalls,
    CompetitionCalls,
    WebhookCalls,
):
    """One key's access to a gateway.

    A call raises InputError where it was refused, and PlatformError where the gateway failed or
    did not answer. A submission that fails or is rejected raises neither: its record says so.
    A `reason` goes into the audit log, where the key is an admin's.
    """

    def __init__(self, url: str, key: str) -> None:
        self._http = transport.Transport(url, key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def check(
        self, model_repo: str | None = None, *, hub_token: str | None = None, **fields: object
    ) -> Preflight:
        """Run preflight alone on what `submit` would take. Nothing is stored."""
        body = self._submission(model_repo, hub_token, fields)
        answer = self._http.call("POST", "/api/v1/checks", body, repeatable=True)
        return self._http.read(Preflight, answer)

    def submit(
        self,
        model_repo: str | None = None,
        *,
        hub_token: str | None = None,
        idempotency_key: str | None = None,
        reason: str | None = None,
        **fields: object,
    ) -> Record:
        """Submit a Hub repo, with any other fields of a submission file, and return at once.

        `blend=[ID, ID]`, `blend={ID: weight}` or `endpoint={...}` may stand in place of the repo.
        An endpoint has its `url`, its `model` and any `key`.

        However often one call is retried, it makes one submission. To extend that over several
        calls, give them the same `idempotency_key`.
        """
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
        if not re.fullmatch(r"[!-~]{1,200}", key):
            raise InputError("An idempotency key is one word of up to 200 ASCII characters.")
        body = self._submission(model_repo, hub_token, fields)
        headers = {"Idempotency-Key": key}
        answer = self._http.call(
            "POST", "/api/v1/submissions", body, headers=headers, reason=reason, repeatable=True
        )
        return self._http.read(Record, answer)

    def record(self, submission_id: str) -> Record:
        return self._http.get(Record, _path("submission", submission_id))

    def records(self, *, status: Status | None = None) -> list[Record]:
        """Your own, the newest first. An admin gets everybody's."""
        found = self._http.pages(Page[Record], "/api/v1/submissions", status=status)
        # One that is submitted meanwhile pushes another onto the next page as well.
        return list({record.submission_id: record for record in found}.values())

    def summaries(self, *, status: Status | None = None) -> list[Summary]:
        """The same submissions, with only the status and the gates' scores. It is far quicker."""
        found = self._http.pages(Page[Summary], "/api/v1/summaries", status=status)
        return list({summary.submission_id: summary for summary in found}.values())

    def logs(self, submission_id: str, *, after: int = 0) -> list[LogLine]:
        """The lines whose `number` is past `after`, the oldest first."""
        return self._http.log(f"{_path('submission', submission_id)}/logs", after)

    def wait(
        self,
        submission_id: str,
        *,
        on_log: Callable[[LogLine], object] | None = None,
        timeout: float | None = None,
    ) -> Record:
        """Its record once it has a verdict, or TimeoutError after `timeout` seconds.

        `on_log` is given each line of the log, from the first, as it comes.
        """
        record, logs = partial(self.record, submission_id), partial(self.logs, submission_id)
        return _await_verdict(submission_id, record, logs, on_log, timeout)

    def deactivate(self, submission_id: str, *, reason: str | None = None) -> Record:
        """Retire a deployed submission, or cancel a pending one."""
        return self._act(submission_id, "deactivate", reason, repeatable=True)

    def redeploy(
        self,
        submission_id: str,
        *,
        hub_token: str | None = None,
        endpoint_key: str | None = None,
        reason: str | None = None,
    ) -> Record:
        """Start it again from `pending`, and return at once."""
        body = {"hub_token": self._http.sendable(hub_token)}
        if endpoint_key:
            body["endpoint_key"] = self._http.sendable(endpoint_key, _KEY)
        return self._act(submission_id, "redeploy", reason, body)

    def replace_key(self, submission_id: str, key: str, *, reason: str | None = None) -> Record:
        """Give an endpoint a new key, once its server takes it. Its rating stays."""
        path, body = (
            f"{_path('submission', submission_id)}/key",
            {"key": self._http.sendable(key, _KEY)},
        )
        return self._http.read(Record, self._http.call("PUT", path, body, reason=reason))

    def evaluate(self, submission_id: str, *, reason: str | None = None) -> Record:
        """Start judging it again, and return at once. A pass lifts a rejection."""
        return self._act(submission_id, "evaluate", reason)

    def teardown(self, submission_id: str, *, reason: str | None = None) -> Record:
        """Deactivate it, and start deleting its service and artifacts. It becomes `torndown`."""
        return self._act(submission_id, "teardown", reason, repeatable=True)

    def chat(
        self,
        submission_id: str,
        request: ChatRequest,
        *,
        share: bool = False,
        user: str | None = None,
    ) -> ChatReply:
        """One reply from an admitted model, or from one of your own that is running.

        With `share`, its owner may read the chat, without your name, if you give feedback on it.
        `user`, here and below, is for a backend key: which of its users this is.
        """
        path = f"{_path('submission', submission_id)}/chat"
        answer = self._http.call("POST", path, _given(request, share) | _as(user))
        return self._http.read(ChatReply, answer)

    def battle(
        self, request: ChatRequest, *, share: bool = False, user: str | None = None
    ) -> BlindBattle:
        """Two unnamed models' replies. With `share`, their owners may read the chat."""
        answer = self._http.call("POST", "/api/v1/battles", _given(request, share) | _as(user))
        return self._http.read(BlindBattle, answer)

    def vote(self, battle_id: str, winner: Winner, *, user: str | None = None) -> Outcome:
        """Cast the battle's one vote, and learn who fought. The same vote again counts once."""
        path = f"{_path('battle', battle_id)}/vote"
        answer = self._http.call("POST", path, {"winner": winner} | _as(user), repeatable=True)
        return self._http.read(Outcome, answer)

    def give_feedback(
        self,
        reply_id: str,
        *,
        thumbs_up: bool,
        comment: str = "",
        share: bool | None = None,
        user: str | None = None,
    ) -> None:
        """On a reply that you were given. `share` overrides what its chat's request said."""
        body = {"thumbs_up": thumbs_up, "comment": comment, "share": share} | _as(user)
        self._http.call("PUT", f"{_path('reply', reply_id)}/feedback", body)

    def sharing(self, *, user: str | None = None) -> bool | None:
        """What you answered when the console or the CLI asked, if either has."""
        return self._http.get(Sharing, "/api/v1/sharing", user=user).share

    def set_sharing(self, share: bool, *, user: str | None = None) -> None:
        """Change that answer. False also takes back every chat that you have shared."""
        self._http.call("PUT", "/api/v1/sharing", {"share": share} | _as(user))

    def feedback(self, submission_id: str) -> list[Thumb]:
        """What users have said of one of your own and have shared, the newest first."""
        found = self._http.pages(Page[Thumb], f"{_path('submission', submission_id)}/feedback")
        return list({thumb.reply_id: thumb for thumb in found}.values())

    def leaderboard(self) -> list[Row]:
        """Every model that has been admitted: the ranked first, and then the rest by rating."""
        return list(self._http.pages(Page[Row], "/api/v1/leaderboard"))

    def report(
        self, *submission_ids: str, include: str | None = None, html: str | Path | None = None
    ) -> Report:
        """Whether any of these, or of all your own, beats the baseline. An admin's has everyone.

        `include` is listed however it has fared. `html` is a file to write the report to as well.
        """
        found = self._http.get(Report, "/api/v1/report", id=submission_ids, include=include)
        if html:
            write_private(Path(html), report_html(found))
        return found

    def voters(self, *, flagged: bool = False, search: str = "") -> list[VoterRow]:
        """Those flagged for rigging first, or only those. It needs an admin's key."""
        query = {"flagged": flagged, "search": search or None}
        return list(self._http.pages(Page[VoterRow], "/api/v1/voters", **query))

    def exclude_voter(self, name: str, *, excluded: bool = True, reason: str | None = None) -> None:
        """Stop counting their votes and thumbs, or count them again. It needs an admin's key."""
        self._http.call("PATCH", _named("voters", name), {"excluded": excluded}, reason=reason)

    def find_user(self, name: str, *, backend: str | None = None) -> VoterRow:
        """One of a backend key's users, with their id as `name`. An admin gives `backend`."""
        return self._http.get(VoterRow, _user(name), backend=backend)

    def erase_user(
        self, name: str, *, backend: str | None = None, reason: str | None = None
    ) -> Erasure:
        """Erase the text of one of your users for good. An admin says which `backend`'s it is."""
        answer = self._http.call("DELETE", _user(name), query={"backend": backend}, reason=reason)
        return self._http.read(Erasure, answer)

    def erase_voter(self, name: str, *, reason: str | None = None) -> Erasure:
        """The same for anyone, by the name in `voters`. It needs an admin's key."""
        answer = self._http.call("DELETE", _named("voters", name), reason=reason)
        return self._http.read(Erasure, answer)

    def metrics(
        self, submission_id: str, *, step: timedelta = timedelta(hours=1), steps: int = 24
    ) -> list[Usage]:
        """Requests, errors, tokens and latency in each of the last periods, the oldest first."""
        path = f"{_path('submission', submission_id)}/metrics"
        return self._http.get(list[Usage], path, step=round(step.total_seconds()), steps=steps)

    def export_preferences(self, submission_id: str | None = None) -> Iterator[str]:
        """The lines of a JSON Lines file of `prompt`, `chosen`, `rejected` and `battle_id`.

        With no id, they are the whole arena's, in TRL's conversational format, for an admin.
        """
        if submission_id is None:
            return self._http.lines("/api/v1/preferences")
        return self._http.lines(f"{_path('submission', submission_id)}/preferences")

    def export_votes(self) -> Iterator[str]:
        """The lines of a CSV file of all the votes that count. It needs an admin's key."""
        return self._http.lines("/api/v1/votes")

    def live_measures(self, *, alpha: float = 0.05) -> LiveMeasures:
        """Each model's live users against the baseline's. It needs an admin's key."""
        return self._http.get(LiveMeasures, "/api/v1/live", alpha=alpha)

    def flags(
        self,
        submission_id: str | None = None,
        *,
        unruled: bool = False,
        limit: int = 100,
        offset: int = 0,
    ) -> Page[FlaggedReply]:
        """A page of the flagged replies, the newest first. It needs an admin's key."""
        query = {"submission_id": submission_id, "unruled": unruled}
        return self._http.get(
            Page[FlaggedReply], "/api/v1/flags", **query, limit=limit, offset=offset
        )

    def rule_on_flag(self, reply_id: str, *, unsafe: bool, reason: str | None = None) -> Ruling:
        """False overrules the flag, and True upholds it. It needs an admin's key."""
        answer = self._http.call("PUT", _path("flag", reply_id), {"unsafe": unsafe}, reason=reason)
        return self._http.read(Ruling, answer)

    def export_rulings(self) -> Iterator[str]:
        """The lines of a file for `audition calibrate safety`. It needs an admin's key."""
        return self._http.lines("/api/v1/rulings")

    def train_reward(
        self, base_repo: str | None = None, *, enter: bool = False, reason: str | None = None
    ) -> Training:
        """Start training a reward model on the arena's votes, and return at once.

        With `enter`, one that is recommended enters the best model again. This and the other
        methods for trainings need an admin's key.
        """
        body = {"base_repo": base_repo, "enter": enter}
        return self._http.read(Training, self._http.call("POST", _TRAININGS, body, reason=reason))

    def training(self, training_id: int) -> Training:
        return self._http.get(Training, _training(training_id))

    def trainings(self) -> list[Training]:
        """The newest first."""
        return list(self._http.pages(Page[Training], _TRAININGS))

    def training_logs(self, training_id: int, *, after: int = 0) -> list[LogLine]:
        return self._http.log(f"{_training(training_id)}/logs", after)

    def wait_for_training(
        self,
        training_id: int,
        *,
        on_log: Callable[[LogLine], object] | None = None,
        timeout: float | None = None,
    ) -> Training:
        """As `wait` does for a submission."""
        find, logs = partial(self.training, training_id), partial(self.training_logs, training_id)
        return _await_verdict(f"Training {training_id}", find, logs, on_log, timeout)

    def download_reward(self, training_id: int, folder: str | Path) -> None:
        """Save its model into a new or empty folder, which transformers can load."""
        path = f"{_training(training_id)}/files"
        training = self.training(training_id)
        save_model(training, lambda name: self._http.pieces(f"{path}/{name}"), Path(folder))

    def enter_best(self, training_id: int, *, reason: str | None = None) -> Record:
        """Enter the best model again with this training's reward model, and return at once."""
        path = f"{_training(training_id)}/enter"
        return self._http.read(
            Record, self._http.call("POST", path, reason=reason, repeatable=True)
        )

    def delete_training(self, training_id: int, *, reason: str | None = None) -> Training:
        """Delete its model for good, unless that is in use, or call it off."""
        answer = self._http.call("DELETE", _training(training_id), reason=reason)
        return self._http.read(Training, answer)

    def _submission(
        self, model_repo: str | None, hub_token: str | None, fields: dict[str, object]
    ) -> dict[str, object]:
        self._http.sendable(take_from_endpoint(fields, "key")[1], _KEY)
        fields, token = take_hub_token({**fields, "hub_token": hub_token})
        return {"model_repo": model_repo, "hub_token": self._http.sendable(token), **fields}

    def _act(
        self,
        submission_id: str,
        action: str,
        reason: str | None,
        body: object = None,
        *,
        repeatable: bool = False,
    ) -> Record:
        path = f"{_path('submission', submission_id)}/{action}"
        answer = self._http.call("POST", path, body, reason=reason, repeatable=repeatable)
        return self._http.read(Record, answer)


def _await_verdict(
    name: str,
    find: Callable[[], Awaited],
    logs: Callable[..., list[LogLine]],
    on_log: Callable[[LogLine], object] | None,
    timeout: float | None,
) -> Awaited:
    start, seen = time.monotonic(), 0
    while True:
        found = find()  # first, so that no line before a verdict is missed
        if on_log:
            for line in logs(after=seen):
                on_log(line)
                seen = line.number
        if not found.awaits_verdict:
            return found
        if timeout is not None and time.monotonic() - start >= timeout:
            raise TimeoutError(f"{name} has no verdict after {timeout:g} s.")
        time.sleep(POLL_SECONDS)


def _training(training_id: int) -> str:
    if not re.fullmatch(r"[0-9]{1,18}", str(training_id)):
        raise InputError(f"There is no training {training_id!r:.80}. Its id is a number.")
    return f"{_TRAININGS}/{training_id}"


def _path(kind: str, id_: str) -> str:
    """No id needs quoting, and a slash in one would lead to another route even if quoted."""
    if not re.fullmatch(r"[A-Za-z0-9_-]+", id_):
        raise InputError(f"There is no {kind} {id_!r:.80}.")
    return f"/api/v1/{'replies' if kind == 'reply' else f'{kind}s'}/{id_}"


def _user(name: str) -> str:
    end_user.check_name(name)
    return _named("users", name)


def _named(kind: str, name: str) -> str:
    """Dots are quoted too, or the name ".." would be taken for a step up the path."""
    return f"/api/v1/{kind}/{quote(name, safe='', errors='surrogatepass').replace('.', '%2E')}"


def _as(user: str | None) -> dict[str, object]:
    return {} if user is None else {"user": user}


def _given(request: ChatRequest, share: bool) -> dict[str, object]:
    """Without its defaults, one of which an earlier gateway might not know."""
    return request.model_dump(exclude_unset=True) | ({"share": True} if share else {})
