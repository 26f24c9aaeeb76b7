"""What a stage may do about a service: claim one, wait for it, and release it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy.orm import Session

from audition.artifacts.needed import ArtifactGone, Stores, needed
from audition.deploy.deployer import Deployer, Phase, ServiceSpec
from audition.errors import AuditionError, ErrorCode, InputError, PlatformError
from audition.registry import artifacts, capacity, logs, pool_capacity, submissions
from audition.registry.database import Database
from audition.registry.tables import ArtifactKind, Service, Submission, now
from audition.schemas.chat import ChatRequest
from audition.services.corruption import mark_if_corrupt
from audition.services.drafts import draft_service
from audition.services.sizing import Sizing
from audition.serving.client import Busy, PredictorClient
from audition.serving.config import PredictorConfig
from audition.settings import Settings


class Claimant(Protocol):
    """A stage. Both ways to its submission raise once its run has lost its say."""

    def submission(self) -> Submission: ...

    def editing(self) -> AbstractContextManager[tuple[Session, Submission]]: ...

    def log(self, entry: str, level: str = "INFO") -> None: ...


@dataclass(frozen=True)
class Services:
    settings: Settings
    registry: Database
    stores: Stores
    deployer: Deployer
    sizing: Sizing

    def require_servable(self, submission: Submission) -> None:
        """Refuse now what would wait in the queue for ever, or what the deployer would refuse."""
        share, budget = self._share(submission), self.sizing.budget
        if share > budget.for_services:
            raise InputError(
                f"Serving this model takes {share:g} {budget.unit}, and this installation has "
                f"{budget.for_services:.3g} for services. Submit a smaller model."
            )
        name, model = submission.service_name, needed(submission, ArtifactKind.MODEL).facts
        self.deployer.template(
            draft_service(
                name, submission.spec, model, submission.reward, ("", ""), self.settings.serving
            )
        )

    def define(self, session: Session, submission: Submission) -> Service:
        """Done before every start, so that a restart follows today's settings and artifacts."""

        def uri(kind: ArtifactKind) -> str:
            artifact = artifacts.ready(session, needed(submission, kind).key)
            if artifact is None or not artifact.prefix:
                raise ArtifactGone(f"The {kind} artifact is gone. A redeploy builds it again.")
            return self.stores[kind].uri(artifact.prefix)

        predictor = PredictorConfig.for_spec(
            submission.service_name,
            submission.spec,
            uri(ArtifactKind.MODEL),
            uri(ArtifactKind.REWARD),
            self.settings.serving,
        )
        model = needed(submission, ArtifactKind.MODEL).facts
        definition = self.deployer.template(
            ServiceSpec(submission.attempt, predictor, model, submission.reward)
        )
        return session.merge(
            Service(submission_id=submission.id, attempt=submission.attempt, definition=definition)
        )

    def take_room(self, claimant: Claimant) -> bool:
        """Join the queue, or take the room that is due. The services of idle ones give way."""
        while True:
            with claimant.editing() as (session, submission):
                place = capacity.request(
                    session,
                    self.sizing.budget,
                    _holder(submission),
                    submission.id,
                    self._share(submission),
                    for_service=True,
                    reach=self._reach(session),
                )
                other = capacity.next_to_give_way(session) if place.crowded_out else None
                if other is None:
                    return not place.position
                entry = "its service gives way to a submission that is waiting"
                logs.append(session, other.id, entry)
            self.release(other)

    def waiting_for_room(self, submission: Submission) -> str | None:
        """Why `take_room` would not succeed now. It only reads."""
        with self.registry.read() as session:
            reach = self._reach(session)
            place = capacity.place(session, self.sizing.budget, _holder(submission), reach)
            if not place.position or (place.crowded_out and capacity.next_to_give_way(session)):
                return None
        reason = f"room to serve (place {place.position} in the queue)"
        if self._share(submission) > reach:
            reason += (
                ". It does not fit beside the baseline and the minimum pool, so smaller models go "
                "first"
            )
        return reason

    def claim(self, claimant: Claimant) -> None:
        """Start this attempt's service, in the room that was taken, unless it exists."""
        submission = claimant.submission()
        if self.deployer.watch(submission.service_name).attempt >= submission.attempt:
            return
        with claimant.editing() as (session, submission):
            service = self.define(session, submission)
            service.started_at, service.url = now(), None
        self.start(submission, service)
        claimant.log(f"created the service {submission.service_name}")

    def is_starting(self, submission: Submission) -> bool:
        """Until it answers, dies or runs out of time. It only reads."""
        if self.deployer.watch(submission.service_name).phase is not Phase.STARTING:
            return False
        with self.registry.read() as session:
            service = session.get(Service, submission.id)
        return service is not None and not self.is_late(service)

    def is_late(self, service: Service) -> bool:
        waited = now() - (service.started_at or now())
        return waited.total_seconds() > self.settings.deadlines.ready_seconds

    def address(self, claimant: Claimant) -> str:
        """Of a service that is no longer starting. One that died or is late makes way for the
        next try's, and its error is raised."""
        submission = claimant.submission()
        state = self.deployer.watch(submission.service_name)
        if state.url:
            with claimant.editing() as (session, _):
                session.get_one(Service, submission.id).url = state.url
            return state.url
        if state.phase is Phase.STARTING:
            seconds = self.settings.deadlines.ready_seconds
            late = f"The service was not ready in {seconds:g} s, and was deleted. {state.detail}"
            raise self.discard(submission, PlatformError(late.strip()))
        raise self.discard(submission, state.error or PlatformError("The service vanished."))

    def report_failure(self, claimant: Claimant, url: str) -> AuditionError | None:
        """After requests have failed: a service that has died or hangs makes way for the next
        try's. Returns what it died of, if it did."""
        try:
            with suppress(Busy):
                PredictorClient(url, self.settings.deadlines.request_seconds).predict(ChatRequest())
        except PlatformError as error:
            submission = claimant.submission()
            entry = f"deleting the service, so that the next try has a fresh one. {error}"
            claimant.log(entry, "WARNING")
            death = self.deployer.watch(submission.service_name).error
            self.discard(submission, death or error)
            return death
        return None

    def release(
        self, submission: Submission, only_if: Callable[[Submission], bool] = lambda s: s.is_idle
    ) -> bool:
        """Delete the service, and free its room if `only_if` still holds by the time it is gone."""
        found = self.deployer.delete(submission.service_name, submission.attempt)
        with self.registry.write() as session:
            latest = submissions.get(session, submission.id)
            if latest.attempt == submission.attempt and only_if(latest):
                capacity.release(session, _holder(submission))
                if service := session.get(Service, submission.id):
                    session.delete(service)
        return found

    def start(self, submission: Submission, service: Service) -> None:
        self.deployer.create(service.definition)
        with self.registry.read() as session:
            disowned = session.get(Service, submission.id) is None
        if disowned:  # a teardown came between the decision and the start
            self.deployer.delete(submission.service_name, submission.attempt)

    def discard(self, submission: Submission, cause: AuditionError) -> AuditionError:
        """Delete a broken service and keep its room. Returns the error for its claimant."""
        self.deployer.delete(submission.service_name, submission.attempt)
        if cause.code != ErrorCode.ARTIFACT_CORRUPT:
            return cause
        mark_if_corrupt(self.registry, self.stores, submission, cause)
        return ArtifactGone(str(cause), code=cause.code)

    def _share(self, submission: Submission) -> float:
        return self.sizing.service(needed(submission, ArtifactKind.MODEL).facts, submission.reward)

    def _reach(self, session: Session) -> float:
        return pool_capacity.reach(session, self.sizing.budget, self.settings.retirement.min_pool)


def _holder(submission: Submission) -> str:
    return f"{submission.id}/service"
