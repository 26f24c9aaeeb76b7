"""What a stage may do about a service: claim one, wait for it, and release it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.artifacts.needed import ArtifactGone, kinds_needed, needed
from audition.deploy.deployer import Phase, ServiceState
from audition.errors import AuditionError, ErrorCode, InputError, PlatformError
from audition.registry import blends, capacity, logs, pool_capacity, service_claims, submissions
from audition.registry.tables import (
    ArtifactKind,
    Reservation,
    Service,
    ServiceClaim,
    Submission,
    now,
)
from audition.services import room
from audition.services.hosting import Hosting, holder

Condition = Callable[[Submission], bool]


class Claimant(Protocol):
    """A stage. Both ways to its submission raise once its run has lost its say."""

    def submission(self) -> Submission: ...

    def editing(self) -> AbstractContextManager[tuple[Session, Submission]]: ...

    def log(self, entry: str, level: str = "INFO") -> None: ...


@dataclass(frozen=True)
class Services:
    hosting: Hosting

    def require_servable(self, submission: Submission) -> None:
        gpus = room.require_fit(self.hosting.sizing, self.hosting.reservation_for(submission))
        model, params = needed(submission, ArtifactKind.MODEL), submission.spec.generation_params
        self.hosting.deployer.require_supported(params, model.facts, gpus)

    def name_for(self, claimant: Claimant) -> str:
        """Of the service that it will claim, for which its artifacts must be there."""
        submission = claimant.submission()
        with self.hosting.registry.read() as session:
            for kind in kinds_needed(submission):
                self.hosting.prefix_of(session, submission, kind)
        return self.hosting.name_for(submission)

    def take_room(self, claimant: Claimant) -> bool:
        """Join the queue, or take the room that is due. The services of idle ones give way."""
        self._leave_earlier_attempt(claimant.submission())
        while True:
            with claimant.editing() as (session, submission):
                place = room.request(self.hosting, session, submission)
                other = pool_capacity.next_to_give_way(session) if place.crowded_out else None
                if other is None:
                    return not place.position
                entry = "its service gives way to a submission that is waiting"
                logs.append(session, other.id, entry)
            self.release(other)

    def waiting_for_room(self, submission: Submission) -> str | None:
        with self.hosting.registry.read() as session:
            return room.waiting_for(self.hosting, session, submission)

    def claim(self, claimant: Claimant) -> None:
        """Claim its artifact's service, in the room that was taken, and start it if need be."""
        hosting = self.hosting
        with claimant.editing() as (session, submission):
            is_new = session.get(ServiceClaim, submission.id) is None
            service = hosting.add_claim(session, submission)
            sharing = len(service_claims.on(session, service.name)) - 1
            lacking = hosting.rewards_gb(session, service) - service.reward_gb
            outgrown = not hosting.sizing.can_grow and bool(service.started_at) and lacking > 0
            if outgrown and sharing:
                raise InputError(
                    f"The service {service.name} is in use, and lacks {lacking:.2f} GB for this "
                    "reward model. Choose a smaller one, or ask the operator to raise "
                    "cluster.spare_reward_gb and delete the service, which then starts with more."
                )
            if outgrown:
                service_claims.give_up(service)
        if outgrown:
            claimant.log("the service starts again, with room for this reward model", "WARNING")
        if hosting.state_of(service).phase is Phase.MISSING:
            with claimant.editing() as (session, _):
                service = session.get_one(Service, service.name)
                definition = hosting.prepare_start(session, service)
            hosting.start(service, definition)
            claimant.log(f"created the service {service.name}")
        elif is_new:
            claimant.log(f"sharing the service {service.name} with {_others(sharing)}")

    def is_starting(self, submission: Submission) -> bool:
        """Until it answers, dies or runs out of time. It only reads.

        A blend starts nothing, and waits while a member's service is being restarted.
        """
        with self.hosting.registry.read() as session:
            hosted = (each for each in blends.members(session, submission) if each.is_hosted)
            theirs = [service_claims.service_of(session, each.id) for each in hosted]
            service = service_claims.service_of(session, submission.id)
        if not all(each and each.url and self.hosting.state_of(each).url for each in theirs):
            return True
        return service is not None and self.hosting.state_of(service).phase is Phase.STARTING

    def note_start(self, claimant: Claimant) -> None:
        """Of a service that had an address and is starting again: its time begins now."""
        with claimant.editing() as (session, submission):
            if (service := service_claims.service_of(session, submission.id)) and service.url:
                service.started_at, service.url = now(), None

    def connect(self, claimant: Claimant) -> str:
        """The address of a service that is no longer starting, with its reward model loaded.

        One that has failed makes way for the next try's, and its error is raised.
        """
        service, state = self._look(claimant)
        try:
            if not state.url:
                raise state.error or PlatformError("The service vanished.")
            with claimant.editing() as (session, submission):
                row = session.get_one(Service, service.name)
                if row.generation == service.generation:
                    row.url, row.restarts = state.url, 0
            self.hosting.note_engine(service.name, state.url)
            self.hosting.load_reward(submission, state.url)
        except AuditionError as error:
            if error.code == ErrorCode.ARTIFACT_CORRUPT:
                raise ArtifactGone(str(error), code=error.code) from None
            raise
        return state.url

    def report_failure(self, claimant: Claimant) -> AuditionError | None:
        """After requests have failed: a service that has died or hangs makes way for the next
        try's, and its error is returned. One that answers is left to those who share it."""
        if not claimant.submission().is_hosted:
            return None
        _, state = self._look(claimant)
        if state.error:
            entry = f"deleting the service, so that the next try has a fresh one. {state.error}"
            claimant.log(entry, "WARNING")
        return state.error

    def release(
        self,
        submission: Submission,
        only_if: Condition = lambda s: s.is_idle,
        *,
        to_claim_another: bool = False,
    ) -> str:
        """End its claim, if `only_if` holds and no blend uses it, and say what came of that."""
        with self.hosting.registry.write() as session:
            latest = submissions.get(session, submission.id)
            if latest.attempt != submission.attempt or not only_if(latest):
                return "it has moved on, so its service stays"
            if blends.using(session, submission.id) and not to_claim_another:
                return "a blend uses it, so its service stays"
            claim = session.get(ServiceClaim, submission.id)
            # The room is freed last, so it names the service of a release that was cut short.
            reserved = select(Reservation.service).filter_by(holder=holder(submission.id))
            name = claim.service if claim else session.scalar(reserved.filter_by(granted=True))
            if claim:
                session.delete(claim)
            service = session.get(Service, name) if name else None
            left = service_claims.on(session, service.name) if service else []
            if service and claim and not left:
                service_claims.give_up(service)
                service.restarts = 0
        if service is None:
            outcome = "found no service, skipping"
        elif left:
            outcome = f"leaving the service {service.name} to {_others(len(left))}"
            if claim and claim.reward_uri not in {each.reward_uri for each, _ in left}:
                self._unload(service, claim)
        else:
            self.hosting.deployer.delete(service.name, service.generation - 1)
            outcome = f"deleted the service {service.name}"
        with self.hosting.registry.write() as session:
            latest = submissions.get(session, submission.id)
            claimed_again = session.get(ServiceClaim, submission.id) is not None
            if latest.attempt == submission.attempt and only_if(latest) and not claimed_again:
                capacity.release(session, holder(submission.id))
        return outcome

    def _leave_earlier_attempt(self, submission: Submission) -> None:
        """So a redeploy gets a fresh service, unless it shares one. It keeps its room."""
        with self.hosting.registry.read() as session:
            claim = session.get(ServiceClaim, submission.id)
            held = session.scalar(select(Reservation).filter_by(holder=holder(submission.id)))
        # Its folder may have been mended since, and so have another artifact.
        moved = held and held.parts.keys() != self.hosting.reservation_for(submission).parts.keys()
        if moved:
            self.release(submission, only_if=lambda _: True, to_claim_another=True)
        elif claim and claim.attempt < submission.attempt:
            with self.hosting.registry.write() as session:
                claims = service_claims.on(session, claim.service)
                if [(each.submission_id, each.attempt) for each, _ in claims] == [
                    (submission.id, claim.attempt)
                ]:
                    claims[0][0].attempt = submission.attempt
                    if not blends.using(session, submission.id):
                        service_claims.give_up(session.get_one(Service, claim.service))

    def _look(self, claimant: Claimant) -> tuple[Service, ServiceState]:
        submission = claimant.submission()
        with self.hosting.registry.read() as session:
            service = service_claims.service_of(session, submission.id)
        if service is None:
            raise PlatformError("The service vanished.")
        state = self.hosting.checked_state(service)
        if state.error:
            self.hosting.discard(service, state)
        return service, state

    def _unload(self, service: Service, claim: ServiceClaim) -> None:
        if service.url and claim.reward_uri:
            with suppress(AuditionError):  # whoever next looks at the service does it
                self.hosting.client(service.url).unload_reward(claim.reward_uri)


def _others(count: int) -> str:
    return f"{count} other submission{'' if count == 1 else 's'}"
