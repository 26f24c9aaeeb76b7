"""Keeping deployed services alive between runs, and deleting those that nobody owns."""

from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.deploy.deployer import Phase, ServiceState
from audition.errors import AuditionError, ErrorCode, PlatformError
from audition.registry import logs, submissions
from audition.registry.tables import Service, Submission, now
from audition.schemas.status import ACTIVE, Status
from audition.services.claims import Services
from audition.services.corruption import mark_if_corrupt

MAX_RESTARTS = 3  # in a row, without ever answering


@dataclass(frozen=True)
class Drift:
    """A service that is not as the registry has it."""

    submission: Submission
    service: Service
    state: ServiceState


def reconcile_all(services: Services) -> None:
    """Log each death, restart what should be up, and free the room of what need not be."""
    for submission, service in started(services):
        if drift := find_drift(services, submission, service):
            reconcile(services, drift)


def started(services: Services) -> list[tuple[Submission, Service]]:
    with services.registry.read() as session:
        query = select(Submission, Service).join(Service).where(Service.started_at.is_not(None))
        rows = session.execute(query.where(Service.attempt == Submission.attempt))
        return [(submission, service) for submission, service in rows]


def find_drift(services: Services, submission: Submission, service: Service) -> Drift | None:
    state = services.deployer.watch(submission.service_name)
    if state.url and state.url == service.url:
        return None
    # One that had an address is a pod that is being replaced, and its time to start begins now.
    if state.phase is Phase.STARTING and not service.url:
        if not (submission.status is Status.DEPLOYED and services.is_late(service)):
            return None
        seconds = services.settings.deadlines.ready_seconds
        late = PlatformError(f"The service was not ready in {seconds:g} s.")
        state = replace(state, phase=Phase.FAILED, error=late)
    return Drift(submission, service, state)


def reconcile(services: Services, drift: Drift) -> None:
    state, submission = drift.state, drift.submission
    corrupt = state.error and state.error.code == ErrorCode.ARTIFACT_CORRUPT
    if state.error and corrupt and submission.status is Status.DEPLOYED:
        mark_if_corrupt(services.registry, services.stores, submission, state.error)
    with services.registry.write() as session:
        submission = submissions.get(session, submission.id)
        row = session.get(Service, submission.id)
        seen = (drift.service.started_at, submission.attempt)
        if row is None or (row.started_at, row.attempt) != seen:
            return  # a stage has seen to it meanwhile
        row.url = state.url
        if state.url:
            row.restarts = 0
            return
        if state.phase is Phase.STARTING:
            row.started_at = now()
            return
        if state.error:
            logs.append_once(session, submission.id, str(state.error), "WARNING")
        if submission.status is Status.DEPLOYED:
            _prepare_restart(services, session, submission, row, state)
    if submission.status is Status.DEPLOYED:
        if state.error:
            services.discard(submission, state.error)
        services.start(submission, row)
    elif submission.is_idle:
        services.release(submission)


def _prepare_restart(
    services: Services,
    session: Session,
    submission: Submission,
    service: Service,
    state: ServiceState,
) -> None:
    cause = str(state.error or "It vanished.")
    if service.restarts < MAX_RESTARTS:
        try:
            # Another submission may have built a corrupt artifact again, under a new prefix.
            services.define(session, submission)
        except AuditionError as error:
            cause = f"{cause} {error}"
        else:
            service.restarts, service.started_at = service.restarts + 1, now()
            logs.append(session, submission.id, "starting the service again")
            return
    reason = f"a service that cannot be restarted. {cause}"
    lost = PlatformError(reason, code=ErrorCode.SERVICE_LOST)
    submissions.move(session, submission, Status.FAILED, lost)


def orphans(services: Services) -> dict[str, int]:
    """The attempt of each service that no submission owns, by its name."""
    running = services.deployer.inventory()  # first: the registry learns of one before it starts
    with services.registry.read() as session:
        return {name: running[name] for name in sorted(running) if not _is_owned(session, name)}


def delete_orphan(services: Services, name: str, attempt: int) -> None:
    with services.registry.read() as session:
        owned = _is_owned(session, name)
    if not owned:
        services.deployer.delete(name, attempt)


def _is_owned(session: Session, service_name: str) -> bool:
    owner = session.scalar(select(Submission).filter_by(service_name=service_name))
    return owner is not None and (
        owner.status in ACTIVE
        or owner.is_being_evaluated
        or session.get(Service, owner.id) is not None
    )
