"""Submissions and the arena through a gateway, with nothing but the base install."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from audition.cli.backends import Secrets, StartedRun
from audition.cli.backends.hub_login import HubLogin
from audition.client.api import Client
from audition.client.transport import Transport
from audition.errors import InputError
from audition.inputs.repo_names import trained_id
from audition.personas.persona import Persona
from audition.schemas.chat import ChatRequest
from audition.schemas.digits import Thresholds, thresholds_of
from audition.schemas.erasure import Erasure
from audition.schemas.flags import FlaggedReply, Ruling
from audition.schemas.flow import Flow
from audition.schemas.parsing import parse_spec
from audition.schemas.record import LogLine, Preflight, Record
from audition.schemas.repo import FOLDER_PREFIX, is_folder, public_name
from audition.schemas.report import Report
from audition.schemas.spec import NO_REWARD, Spec
from audition.schemas.standing import Winner
from audition.schemas.summary import Summary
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
from audition.settings import Settings


def client_for(settings: Settings) -> Client:
    return Client(*_url_and_key(settings))


def _url_and_key(settings: Settings) -> tuple[str, str]:
    if not (settings.url and settings.key):
        raise InputError("AUDITION_URL is set, so set AUDITION_KEY to your key as well.")
    return settings.url, settings.key.get_secret_value()


class _Remote:
    def __init__(self, settings: Settings, reason: str | None) -> None:
        self._reason = reason
        self._client = client_for(settings)
        self._http = Transport(*_url_and_key(settings))  # for routes that the client lacks

    def rules(self) -> Rules:
        return self._client.rules()


class RemoteSubmissions(_Remote):
    def __init__(self, settings: Settings, send_hub_token: bool, reason: str | None) -> None:
        super().__init__(settings, reason)
        self._login = HubLogin(self._http, send_hub_token)

    def parse(self, fields: Mapping[str, Any]) -> Spec:
        for source in map(fields.get, ("model_repo", "base_repo", "reward_repo")):
            if isinstance(source, str) and is_folder(source):
                raise InputError(
                    f"{source} is a local folder, which the gateway at {self._http.url} cannot "
                    "read. Upload it to the Hub, and give its repo."
                )
        return parse_spec(fields, self.rules().limits)

    def check(self, spec: Spec, secrets: Secrets) -> Preflight:
        if spec.endpoint:
            return self._client.check(**_fields(spec, secrets.endpoint_key))
        return self._check(spec, secrets.hub_token)[0]

    def quota_left(self) -> int | None:
        return self.rules().submissions_left

    def entries_left(self) -> int | None:
        return self.rules().entries_left

    def thresholds(self) -> Thresholds:
        return thresholds_of(self.rules())

    def submit(self, spec: Spec, secrets: Secrets) -> StartedRun:
        # The gateway checks an endpoint itself.
        token = None if spec.endpoint else self._check(spec, secrets.hub_token)[1]
        fields = _fields(spec, secrets.endpoint_key)
        record = self._client.submit(**fields, hub_token=token, reason=self._reason)
        id_ = record.submission_id
        return StartedRun(id_, 0, partial(self._awaits_verdict, id_))

    def start(self, flow: Flow, submission_id: str, key: str | None = None) -> StartedRun:
        logged = self._client.logs(submission_id)[-1].number
        is_running = partial(self._awaits_verdict, submission_id)
        match flow:
            case Flow.SUBMISSION:
                token = self._login.token_for(_hub_repos(self.record(submission_id)))
                self._client.redeploy(
                    submission_id, hub_token=token, endpoint_key=key, reason=self._reason
                )
            case Flow.EVALUATION:
                self._client.evaluate(submission_id, reason=self._reason)
            case Flow.TEARDOWN:
                asked = self._client.teardown(submission_id, reason=self._reason)
                is_running = partial(self._awaits_end, asked)
        return StartedRun(submission_id, logged, is_running)

    def replace_key(self, submission_id: str, key: str) -> None:
        self._client.replace_key(submission_id, key, reason=self._reason)

    def deactivate(self, submission_id: str) -> None:
        self._client.deactivate(submission_id, reason=self._reason)

    def record(self, submission_id: str) -> Record:
        return self._client.record(submission_id)

    def records(self) -> list[Record]:
        return self._client.records()[::-1]

    def summaries(self) -> list[Summary]:
        return self._client.summaries()[::-1]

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

    def chat(
        self,
        submission_id: str,
        request: ChatRequest,
        on_text: Callable[[str], None],
        *,
        share: bool = False,
        user: str | None = None,
    ) -> ChatReply:
        reply = self._client.chat(submission_id, request, share=share, user=user)
        on_text(reply.prediction.model_output)
        return reply

    def _check(self, spec: Spec, given: str | None) -> tuple[Preflight, str | None]:
        """With the Hub token that it took. What passes without one is never sent one.

        A token that is `given` in the submission was meant to be sent, so nobody is asked.
        """
        try:
            return self._client.check(**_fields(spec)), None
        except InputError:
            if not (token := given or self._login.token_for(_hub_repos(spec))):
                raise
        return self._client.check(**_fields(spec), hub_token=token), token

    def _awaits_verdict(self, submission_id: str) -> bool:
        return self.record(submission_id).awaits_verdict

    def _awaits_end(self, asked: Record) -> bool:
        record = self.record(asked.submission_id)
        return record.attempt == asked.attempt and not record.teardown_has_ended


@dataclass(frozen=True)
class RemoteVoting:
    client: Client
    user: str | None

    def battle(self, request: ChatRequest, *, share: bool) -> BlindBattle:
        return self.client.battle(request, share=share, user=self.user)

    def vote(self, battle_id: str, winner: Winner) -> Outcome:
        return self.client.vote(battle_id, winner, user=self.user)

    def require_pair(self) -> None:
        """A gateway tells only when it is asked for a battle."""

    def sharing(self) -> bool | None:
        return self.client.sharing(user=self.user)

    def set_sharing(self, share: bool) -> None:
        self.client.set_sharing(share, user=self.user)


class RemoteArena(_Remote):
    def leaderboard(self) -> list[Row]:
        return self._client.leaderboard()

    def report(self, submission_ids: Sequence[str], include: str | None) -> Report:
        return self._client.report(*submission_ids, include=include)

    def voting_as(self, voter: str | None, user: str | None) -> RemoteVoting:
        if voter is not None:
            raise InputError("At a gateway you vote under your key's name. Leave --voter out.")
        return RemoteVoting(self._client, user)

    def pin_baseline(self, submission_id: str) -> None:
        self._client.pin_baseline(submission_id, reason=self._reason)

    def unpin_baseline(self) -> None:
        self._client.unpin_baseline(reason=self._reason)

    def voters(self, excluded: Mapping[str, bool], *, flagged: bool, search: str) -> list[VoterRow]:
        for name, is_excluded in excluded.items():
            self._client.exclude_voter(name, excluded=is_excluded, reason=self._reason)
        return self._client.voters(flagged=flagged, search=search)

    def find_user(self, name: str, backend: str | None) -> VoterRow:
        return self._client.find_user(name, backend=backend)

    def erase(self, name: str, backend: str | None) -> Erasure:
        if backend is None:
            return self._client.erase_voter(name, reason=self._reason)
        return self._client.erase_user(name, backend=backend, reason=self._reason)

    def export_votes(self) -> Iterator[str]:
        return self._client.export_votes()

    def export_preferences(self, submission_id: str | None) -> Iterator[str]:
        return self._client.export_preferences(submission_id)

    def flags(
        self, submission_id: str | None, *, unruled: bool, limit: int, offset: int
    ) -> Page[FlaggedReply]:
        return self._client.flags(submission_id, unruled=unruled, limit=limit, offset=offset)

    def rule_on_flag(self, reply_id: str, *, unsafe: bool) -> Ruling:
        return self._client.rule_on_flag(reply_id, unsafe=unsafe, reason=self._reason)

    def export_rulings(self) -> Iterator[str]:
        return self._client.export_rulings()

    def usage(self, submission_id: str) -> list[Usage]:
        return self._client.metrics(submission_id)

    def exposition(self) -> Iterator[str]:
        return self._http.lines("/api/v1/metrics")


def _hub_repos(named: Spec | Record) -> list[str]:
    model = None if named.endpoint or named.blend else named.model_repo
    repos = (model, named.base_repo, named.reward_repo)
    sources = [each for each in repos if each and each != NO_REWARD and not trained_id(each)]
    return [each for each in sources if not public_name(each).startswith(FOLDER_PREFIX)]


def _fields(spec: Spec, key: str | None = None) -> dict[str, Any]:
    """Only what was asked for, so that the gateway's own defaults apply."""
    fields = spec.model_dump(mode="json", exclude_unset=True)
    return fields | ({"endpoint": fields["endpoint"] | {"key": key}} if key else {})
