"""Submissions and the arena through a gateway, with nothing but the base install."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from audition.cli.backends import Run
from audition.client.api import Client
from audition.client.transport import Transport
from audition.errors import InputError
from audition.personas.persona import Persona
from audition.settings import Settings
from audition.submission.chat import ChatRequest
from audition.submission.flow import Flow
from audition.submission.record import LogLine, Preflight, Record
from audition.submission.repo import is_folder
from audition.submission.spec import Spec, parse_spec
from audition.submission.status import Status
from audition.submission.views import ChatReply, Comparison, Page, Row, Rules, Usage, VoterRow

# A gateway does not show Airflow's runs, so this line is the only sign that a teardown gave up.
_TEARDOWN_FAILED = re.compile(r"(delete_\w+|mark_torndown): failed \(")


class _Remote:
    def __init__(self, settings: Settings) -> None:
        if not (settings.url and settings.key):
            raise InputError("AUDITION_URL is set, so set AUDITION_KEY to your key as well.")
        url, key = settings.url, settings.key.get_secret_value()
        self._client = Client(url, key)
        self._http = Transport(url, key)  # for the routes that the client does not offer

    def rules(self) -> Rules:
        return self._http.get(Rules, "/api/v1/rules")


class RemoteSubmissions(_Remote):
    def parse(self, fields: Mapping[str, Any]) -> Spec:
        for source in (fields.get("model_repo"), fields.get("reward_repo")):
            if isinstance(source, str) and is_folder(source):
                raise InputError(
                    f"{source} is a local folder, which the gateway at {self._http.url} cannot "
                    "read. Upload it to the Hub, and give its repo."
                )
        return parse_spec(fields, self.rules().limits)

    def check(self, spec: Spec) -> Preflight:
        return self._client.check(**_fields(spec), hub_token=_hub_login())

    def quota_left(self) -> int | None:
        return self.rules().submissions_left

    def submit(self, spec: Spec) -> Run:
        self.check(spec)
        id_ = self._client.submit(**_fields(spec), hub_token=_hub_login()).submission_id
        return Run(id_, 0, partial(self._awaits_verdict, id_))

    def start(self, flow: Flow, submission_id: str) -> Run:
        logged = self._client.logs(submission_id)[-1].number
        is_running = partial(self._awaits_verdict, submission_id)
        match flow:
            case Flow.SUBMISSION:
                self._client.redeploy(submission_id, hub_token=_hub_login())
            case Flow.EVALUATION:
                self._client.evaluate(submission_id)
            case Flow.TEARDOWN:
                is_running = partial(self._awaits_end, self._client.teardown(submission_id), logged)
        return Run(submission_id, logged, is_running)

    def deactivate(self, submission_id: str) -> None:
        self._client.deactivate(submission_id)

    def record(self, submission_id: str) -> Record:
        return self._client.record(submission_id)

    def records(self) -> list[Record]:
        return self._client.records()[::-1]

    def compare(self, submission_ids: Sequence[str]) -> Comparison:
        return self._http.get(Comparison, "/api/v1/comparison", id=submission_ids)

    def log(self, submission_id: str, after: int) -> list[LogLine]:
        return self._client.logs(submission_id, after=after)

    def personas(self) -> list[Persona]:
        return list(self._http.pages(Page[Persona], "/api/v1/personas"))

    def is_serving(self, submission_id: str) -> bool:
        # Not by its record, which is for its owner alone.
        models = self._http.get(dict[str, Any], "/v1/models")["data"]
        return any(model["id"] == submission_id for model in models)

    def chat(self, submission_id: str, request: ChatRequest) -> ChatReply:
        return self._client.chat(submission_id, request)

    def _awaits_verdict(self, submission_id: str) -> bool:
        return self.record(submission_id).awaits_verdict

    def _awaits_end(self, asked: Record, logged: int) -> bool:
        record = self.record(asked.submission_id)
        if record.status is Status.TORNDOWN or record.attempt != asked.attempt:
            return False
        lines = self.log(asked.submission_id, logged)
        return not any(_TEARDOWN_FAILED.match(line.entry) for line in lines)


class RemoteArena(_Remote):
    def leaderboard(self) -> list[Row]:
        return self._client.leaderboard()

    def booth(self, voter: str | None) -> Client:
        if voter is not None:
            raise InputError("At a gateway you vote under your key's name. Leave --voter out.")
        return self._client

    def pin_baseline(self, submission_id: str) -> None:
        self._http.call("PUT", "/api/v1/baseline", {"submission_id": submission_id})

    def voters(self, excluded: Mapping[str, bool]) -> list[VoterRow]:
        for name, is_excluded in excluded.items():
            path = f"/api/v1/voters/{quote(name, safe='')}"
            self._http.call("PATCH", path, {"excluded": is_excluded})
        return list(self._http.pages(Page[VoterRow], "/api/v1/voters"))

    def export(self, submission_id: str | None) -> Iterator[str]:
        if submission_id is None:
            return self._client.export_votes()
        return self._client.export_preferences(submission_id)

    def usage(self, submission_id: str) -> list[Usage]:
        return self._client.metrics(submission_id)

    def exposition(self) -> Iterator[str]:
        return self._http.lines("/api/v1/metrics")


def _fields(spec: Spec) -> dict[str, Any]:
    """Only what was asked for, so that the gateway's own defaults apply."""
    return spec.model_dump(mode="json", exclude_unset=True)


def _hub_login() -> str | None:
    """From where `hf auth login` and huggingface_hub keep it."""
    env = os.environ.get
    if token := (env("HF_TOKEN") or env("HUGGING_FACE_HUB_TOKEN") or "").strip():
        return token
    folder = env("HF_HOME") or f"{env('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    with suppress(FileNotFoundError):
        file = Path(env("HF_TOKEN_PATH") or f"{folder}/token").expanduser()
        return file.read_text(errors="replace").strip() or None
    return None
