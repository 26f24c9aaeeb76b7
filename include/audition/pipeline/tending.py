"""Keeping deployed services alive between runs."""

from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from audition.deploy.deployer import Phase, ServiceState
from audition.errors import AuditionError, Fault, PlatformError
from audition.pipeline.corruption import condemn_damaged
from audition.pipeline.platform import Platform
from audition.pipeline.services import create_service, is_idle, remove_service, render
from audition.registry import logs, runs, submissions
from audition.registry.tables import Service, Submission, now
from audition.schemas.flow import Flow
from audition.schemas.status import EvalStatus, Status

MAX_RESTARTS = 3  # in a row, without ever answering


def tend_services(platform: Platform) -> None:
    """Log each death, restart what should be up, and free the room of what need not be."""
    for submission, service in started_services(platform):
        if state := change_in(platform, submission, service):
            tend(platform, submission, service, state)


def note_broken_settings(platform: Platform) -> None:
    """Tell those who wait for a run. Their tasks cannot, since the settings name the registry."""
    # Not the error itself, which may quote a secret.
    entry = (
        "waiting for the operator to mend a mistake in the settings, audition.toml. "
        "`audition status` on the server names it"
    )
    with platform.registry.read() as session:
        live = session.scalars(select(Submission).where(Submission.status != Status.TORNDOWN))
        waiting = [
            submission.id
            for submission in live.all()
            if submission.status is Status.PENDING
            or submission.eval_status is EvalStatus.PENDING
            or runs.current(session, Flow.TEARDOWN, submission)
        ]
    for submission_id in waiting:
        with platform.registry.write() as session:
            logs.append_once(session, submission_id, entry, "WARNING")


def started_services(platform: Platform) -> list[tuple[Submission, Service]]:
    with platform.registry.read() as session:
        started = select(Submission, Service).join(Service).where(Service.started_at.is_not(None))
        rows = session.execute(started.where(Service.attempt == Submission.attempt))
        return [(submission, service) for submission, service in rows]


def change_in(platform: Platform, submission: Submission, service: Service) -> ServiceState | None:
    """The service's state, unless the registry has it right and there is nothing to do."""
    state = platform.deployer.watch(submission.service_name)
    if state.phase is not Phase.STARTING:
        return None if state.url and state.url == service.url else state
    if service.url:
        return state  # its pod is being replaced, and its time to start begins now
    patience = platform.settings.deadlines.ready_seconds
    waited = (now() - (service.started_at or now())).total_seconds()
    if submission.status is Status.DEPLOYED and waited > patience:
        late = PlatformError(f"The service was not ready in {patience:g} s.")
        return replace(state, phase=Phase.FAILED, error=late)
    return None


def tend(platform: Platform, submission: Submission, service: Service, state: ServiceState) -> None:
    if state.error and submission.status is Status.DEPLOYED:
        condemn_damaged(platform, submission, state.error)
    with platform.registry.write() as session:
        submission = submissions.get(session, submission.id)
        row = session.get(Service, submission.id)
        if row is None or (row.started_at, submission.attempt) != (service.started_at, row.attempt):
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
            _prepare_restart(platform, session, submission, row, state)
    if submission.status is Status.DEPLOYED:
        if state.error:
            platform.deployer.delete(submission.service_name, submission.attempt)
        create_service(platform, submission, row)
    elif is_idle(submission):
        remove_service(platform, submission, only_if=is_idle)


def _prepare_restart(
    platform: Platform,
    session: Session,
    submission: Submission,
    service: Service,
    state: ServiceState,
) -> None:
    cause = str(state.error or "It vanished.")
    if service.restarts < MAX_RESTARTS:
        try:
            # Another submission may have built a damaged artifact again, under a new prefix.
            render(platform, session, submission)
        except AuditionError as error:
            cause = f"{cause} {error}"
        else:
            service.restarts, service.started_at = service.restarts + 1, now()
            logs.append(session, submission.id, "starting the service again")
            return
    reason = f"a service that cannot be restarted. {cause}"
    submissions.move(session, submission, Status.FAILED, reason, Fault.PLATFORM)
