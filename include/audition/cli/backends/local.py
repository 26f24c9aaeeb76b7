"""Submissions, for whoever has the registry. A repo's `check` works without one."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from audition.cli.backends import Secrets, StartedRun, refuse_user
from audition.cli.output import say, warn
from audition.errors import PlatformError
from audition.inputs.repo_names import trained_id
from audition.personas.persona import Persona
from audition.schemas.chat import ChatRequest
from audition.schemas.competition import CompetitionRules, Outlook
from audition.schemas.digits import Thresholds, thresholds_of
from audition.schemas.flow import Flow
from audition.schemas.parsing import parse_spec
from audition.schemas.record import LogLine, Preflight, Record
from audition.schemas.spec import Spec
from audition.schemas.status import Status
from audition.schemas.summary import Summary
from audition.schemas.views import ChatReply, Comparison
from audition.settings import Settings

if TYPE_CHECKING:
    from audition.checkpoints.hub import Hub
    from audition.stack.control import Control


class LocalSubmissions:
    def __init__(self, settings: Settings, reason: str | None = None) -> None:
        self._settings, self._reason = settings, reason

    @cached_property
    def control(self) -> "Control":
        from audition.stack.control import Control

        return Control(self._settings, say, self._reason)

    def _hub(self, token: str | None = None) -> "Hub":
        from audition.checkpoints.hub import callers_hub

        return callers_hub(self._settings, token)

    def parse(self, fields: Mapping[str, Any]) -> Spec:
        return parse_spec(fields, self._settings.limits, folders=self._settings.mode == "embedded")

    def check(self, spec: Spec, secrets: Secrets) -> Preflight:
        outlook = self._outlook(spec)
        return self._preflight(spec, secrets, outlook.competition).with_outlook(outlook)

    @property
    def _has_registry(self) -> bool:
        """Without one there is no competition, and asking would create the home."""
        return bool(self._settings.database_url) or self._settings.registry_file.exists()

    def _outlook(self, spec: Spec) -> Outlook:
        if not self._has_registry:
            return Outlook()
        from audition.lifecycle import intake
        from audition.registry import open_registry
        from audition.registry.submissions import OPERATOR

        try:
            with open_registry(self._settings).read() as session:
                return intake.outlook(session, OPERATOR, spec)
        except PlatformError as error:
            say(f"Warning: it is not checked against any competition's rules. {error}", "yellow")
            return Outlook()

    def _preflight(self, spec: Spec, secrets: Secrets, rules: CompetitionRules | None) -> Preflight:
        if spec.endpoint:
            from audition.lifecycle import endpoints

            return endpoints.check(self._settings, spec, secrets.endpoint_key)
        if spec.blend:
            return self.control.check_blend(spec)

        from audition.checkpoints.preflight import preflight

        limits, arena, reward = self._settings.limits, self._settings.arena, spec.reward_source
        trained = self.control.trained_facts(reward) if trained_id(reward) else None
        hub = self._hub(secrets.hub_token)
        return preflight(spec, hub, limits=limits, arena=arena, trained=trained, rules=rules)

    def quota_left(self) -> None:
        return None

    def entries_left(self) -> int | None:
        return self.control.entries_left() if self._has_registry else None

    def thresholds(self) -> Thresholds:
        return thresholds_of(self._settings.gates)

    def submit(self, spec: Spec, secrets: Secrets) -> StartedRun:
        from audition.lifecycle.default_reward import with_default_reward

        spec = with_default_reward(spec, self._settings)
        if self._has_registry:
            self.control.require_may_enter(spec)  # before the wait for a check and for the stack
        self.check(spec, secrets)
        token = self._hub(secrets.hub_token).token if spec.model_repo else None
        id_ = self.control.submit(spec, token, secrets.endpoint_key)
        return StartedRun(id_, 0, partial(self.control.is_running, Flow.SUBMISSION, id_))

    def start(self, flow: Flow, submission_id: str, key: str | None = None) -> StartedRun:
        logged = self.log(submission_id, 0)[-1].number
        token = self._hub().token if flow is Flow.SUBMISSION else None
        self.control.start(flow, submission_id, token, key)
        return StartedRun(
            submission_id, logged, partial(self.control.is_running, flow, submission_id)
        )

    def replace_key(self, submission_id: str, key: str) -> None:
        self.control.replace_key(submission_id, key)

    def deactivate(self, submission_id: str) -> None:
        self.control.deactivate(submission_id)

    def record(self, submission_id: str) -> Record:
        return self.control.record(submission_id)

    def records(self) -> list[Record]:
        return self.control.records()

    def summaries(self) -> list[Summary]:
        # Not through `control`, whose imports take about as long as the list does.
        from audition.registry import open_registry, submissions
        from audition.registry.records import summaries_of

        with open_registry(self._settings).read() as session:
            return summaries_of(session, submissions.OLDEST_FIRST)

    def compare(self, submission_ids: Sequence[str]) -> Comparison:
        from audition.gates.comparison import compare, distinct
        from audition.registry import submissions

        ids = distinct(submission_ids)
        with self.control.registry.read() as session:
            return compare(session, [submissions.get(session, id_) for id_ in ids])

    def log(self, submission_id: str, after: int) -> list[LogLine]:
        return self.control.log(submission_id, after)

    def personas(self) -> tuple[Persona, ...]:
        from audition.personas.library import available_personas

        return available_personas(self._settings, warn)

    def is_serving(self, submission_id: str) -> bool:
        from audition.serving.client import PredictorClient

        status, urls = self.record(submission_id).status, self.control.service_urls(submission_id)
        if urls is not None and all(PredictorClient(url, 5).ready() for url in urls):
            return True
        if status is Status.DEPLOYED:
            self.control.connect()  # the embedded stack restarts deployed services when it comes up
        return False

    def chat(
        self,
        submission_id: str,
        request: ChatRequest,
        on_text: Callable[[str], None],
        *,
        share: bool = False,
        user: str | None = None,
    ) -> ChatReply:
        from audition.arena.replies import chat_with
        from audition.registry.submissions import OPERATOR

        refuse_user(user)
        deadlines = self._settings.deadlines
        return chat_with(
            self.control.registry,
            submission_id,
            OPERATOR,
            request,
            deadlines,
            share=share,
            on_text=on_text,
        )
