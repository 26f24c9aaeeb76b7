"""What should be running and is not: DAG runs and services."""

from datetime import timedelta
from functools import partial

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from audition.errors import Fault, Superseded
from audition.pipeline import tending
from audition.pipeline.evaluation import is_being_evaluated
from audition.pipeline.intake import begin
from audition.pipeline.platform import Platform
from audition.pipeline.services import is_idle
from audition.pipeline.stage import MAX_RESTARTS, Run, is_pending
from audition.pipeline.stages import STAGES
from audition.pipeline.sweep.report import Report
from audition.pipeline.verdict import conclude
from audition.registry import logs, runs, submissions
from audition.registry.tables import DagRun, Submission, now
from audition.schemas.flow import Flow
from audition.schemas.status import EvalStatus, Status

# A run is put in the registry first, and in Airflow a moment later.
QUIET = timedelta(seconds=10)


def is_lost(platform: Platform, run: DagRun) -> bool:
    return now() > run.alive_at + QUIET and not platform.is_live(run.flow, run.run_id)


def restart_runs(platform: Platform, report: Report) -> None:
    undecided = or_(
        Submission.status == Status.PENDING, Submission.eval_status == EvalStatus.PENDING
    )
    with platform.registry.read() as session:
        query = select(Submission).where(undecided).order_by(Submission.created_at)
        found = [(row, _deciding_run(session, row)) for row in session.scalars(query).all()]
    for submission, run in found:
        with report.item(f"looking for the run of {submission.id}"):
            if run is None:
                if now() > submission.created_at + QUIET:
                    start = partial(_start_first, platform, submission.id)
                    report.do(f"start the submission of {submission.id}", start)
            elif is_lost(platform, run):
                _replace(platform, report, run)


def _deciding_run(session: Session, submission: Submission) -> DagRun | None:
    flow = Flow.SUBMISSION if is_pending(submission) else Flow.EVALUATION
    return runs.current(session, flow, submission)


def _replace(platform: Platform, report: Report, run: DagRun) -> None:
    with platform.registry.read() as session:
        _require_undecided(session, run)
        stages = runs.stages(session, run.id)
    subject = f"{run.flow} of {run.submission_id}"
    # Another run would not cure a fault of the submitter's.
    if run.restarts >= MAX_RESTARTS or any(stage.fault is Fault.SUBMITTER for stage in stages):
        report.do(f"give up on the {subject}", partial(_give_up, platform, run))
    # An id that Airflow made is one that it has heard of.
    elif stages or run.restarts or not run.run_id.startswith(run.submission_id):
        report.do(f"restart the {subject}", partial(_restart, platform, run))
    else:
        report.do(f"start the {subject}", partial(_start_late, platform, run))


def _require_undecided(session: Session, run: DagRun) -> Submission:
    submission = submissions.get(session, run.submission_id)
    waits = is_pending if run.flow is Flow.SUBMISSION else is_being_evaluated
    if not (waits(submission) and runs.is_current(session, run, submission)):
        raise Superseded(f"{submission.id} has moved on")
    return submission


def _start_first(platform: Platform, submission_id: str) -> None:
    with platform.registry.write() as session:
        submission = submissions.get(session, submission_id)
        if not is_pending(submission) or _deciding_run(session, submission):
            raise Superseded(f"{submission.id} has moved on")
        run = begin(session, Flow.SUBMISSION, runs.attempt_run_id(submission), submission)
    platform.start_run(run.flow, run.run_id, submission_id)


def _start_late(platform: Platform, run: DagRun) -> None:
    """Airflow may never have heard of it. Under its own id, it cannot be started twice."""
    if not platform.start_run(run.flow, run.run_id, run.submission_id):
        if platform.is_live(run.flow, run.run_id):
            raise Superseded("it has just started")
        _restart(platform, run)


def _restart(platform: Platform, lost: DagRun) -> None:
    """In the same attempt, which keeps its Hub token, what it built and what it measured."""
    with platform.registry.write() as session:
        submission = _require_undecided(session, lost)
        _end_leases(platform, session, lost)
        run = runs.succeed(session, lost, submission)
        entry = (
            f"run {lost.run_id} of {lost.flow.dag_id} was lost, and run {run.run_id} takes over "
            f"(restart {run.restarts} of {MAX_RESTARTS})"
        )
        logs.append(session, submission.id, entry, "WARNING")
    platform.start_run(run.flow, run.run_id, run.submission_id)


def _give_up(platform: Platform, lost: DagRun) -> None:
    with platform.registry.write() as session:
        _require_undecided(session, lost)
        _end_leases(platform, session, lost)
        entry = f"run {lost.run_id} of {lost.flow.dag_id} was lost, and is not restarted"
        logs.append(session, lost.submission_id, entry, "WARNING")
    conclude(platform, lost)


def _end_leases(platform: Platform, session: Session, lost: DagRun) -> None:
    """So that nobody has to wait for them to lapse."""
    for stage in STAGES.values():
        Run(platform, lost, stage).end_leases(session)


def restart_services(platform: Platform, report: Report) -> None:
    for submission, service in tending.started_services(platform):
        if submission.status is not Status.DEPLOYED and not is_idle(submission):
            continue  # its run sees to it
        with report.item(f"looking at the service of {submission.id}"):
            if state := tending.change_in(platform, submission, service):
                report.do(
                    f"tend the {state.phase} service of {submission.id}",
                    partial(tending.tend, platform, submission, service, state),
                )
