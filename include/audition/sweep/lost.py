"""What should be running and is not: DAG runs and services."""

from functools import partial

from sqlalchemy import or_, select

from audition.errors import Fault, Superseded
from audition.lifecycle import recovery
from audition.lifecycle.platform import Platform
from audition.registry import runs
from audition.registry.tables import DagRun, Submission
from audition.schemas.status import EvalStatus, Status
from audition.services import restarts
from audition.sweep.report import Report


def dispatch_runs(platform: Platform, report: Report) -> None:
    for run in platform.dispatcher.waiting():
        report.do(
            f"start the {run.flow} of {run.submission_id}",
            f"its run {run.run_id} has not reached Airflow",
            partial(platform.dispatcher.dispatch, run),
        )


def restart_runs(platform: Platform, report: Report) -> None:
    undecided = or_(
        Submission.status == Status.PENDING, Submission.eval_status == EvalStatus.PENDING
    )
    with platform.registry.read() as session:
        query = select(Submission).where(undecided).order_by(Submission.created_at)
        found = [(row.id, runs.deciding(session, row)) for row in session.scalars(query).all()]
    for id_, run in found:
        with report.item(f"looking for the run of {id_}"):
            if run is None:
                start = partial(_start_first, platform, id_)
                report.do(f"start the submission of {id_}", "it is pending and has no run", start)
            elif recovery.is_lost(platform, run):
                _replace(platform, report, run)


def restart(platform: Platform, lost: DagRun) -> None:
    platform.dispatcher.dispatch(recovery.restart(platform, lost))


def _start_first(platform: Platform, submission_id: str) -> None:
    if (run := recovery.take_over(platform, submission_id)) is None:
        raise Superseded(f"{submission_id} has moved on")
    platform.dispatcher.dispatch(run)


def _replace(platform: Platform, report: Report, run: DagRun) -> None:
    with platform.registry.read() as session:
        stages = runs.stages(session, run.id)
    subject = f"{run.flow} of {run.submission_id}"
    lost = f"its run {run.run_id} has ended or was deleted with no verdict"
    give_up = partial(recovery.give_up, platform, run)
    if run.restarts >= recovery.MAX_RESTARTS:
        report.do(f"give up on the {subject}", f"{lost}, and it has no restarts left", give_up)
    elif any(stage.fault is Fault.SUBMITTER for stage in stages):
        report.do(f"give up on the {subject}", f"{lost}, after a fault of the submitter's", give_up)
    else:
        report.do(f"restart the {subject}", lost, partial(restart, platform, run))


def restart_services(platform: Platform, report: Report) -> None:
    for repair in restarts.missing_claims(platform.services):
        report.do(repair.action, repair.why, repair.make)
    for name in restarts.claimed(platform.services):
        with report.item(f"looking at the service {name}"):
            for repair in restarts.repairs(platform.services, name):
                report.do(repair.action, repair.why, repair.make)
