"""A submission's last stages: the stress check, starting its evaluation, and awaiting that."""

from functools import partial

from audition.errors import Fault, PlatformError
from audition.gates.stress import run_stress
from audition.pipeline.intake import begin
from audition.pipeline.services import service_settled, settled_responder
from audition.pipeline.stage import Run, Stage, always
from audition.registry import measurements, runs, submissions
from audition.registry.tables import Submission
from audition.responders import build_responder
from audition.schemas.flow import Flow
from audition.schemas.status import ACTIVE, EvalStatus, Status


def _stress_check(run: Run) -> None:
    settings, params = run.platform.settings, run.submission().spec.generation_params
    report, problem = run_stress(
        build_responder(settled_responder(run), run.submission_id, settings.deadlines),
        params,
        settings.stress,
        run.log,
        extra_seconds=settings.deadlines.extra_seconds(params.max_output_tokens),
        before_request=run.submission,  # a cancelled submission sends no more
    )
    with run.editing() as (_, submission):
        submission.stress = report
    if report.mean is not None:
        percentiles = ", ".join(f"p{p} {value:.2f}" for p, value in report.percentiles.items())
        run.log(
            f"{report.requests} requests, {report.failures} failed; "
            f"seconds: {percentiles}, mean {report.mean:.2f}"
        )
    if problem and problem.fault is Fault.PLATFORM:
        # It died or it hangs. Either way, the next try gets a fresh service.
        died = run.platform.deployer.watch(submission.service_name).error
        run.platform.deployer.delete(submission.service_name, submission.attempt)
        raise PlatformError(f"{problem} {died}") if died else problem
    if problem:
        raise problem


def _mark_deployed(run: Run) -> str:
    """Returns the id for the evaluation's run, which the registry then already expects."""
    if run.submission().status is Status.PENDING:
        # A worker that was killed may have left a build's pod, and the Hub token with it.
        run.platform.runner.clean(run.submission_id)
    with run.editing() as (session, submission):
        run_id = runs.attempt_run_id(submission)
        if submission.status is Status.PENDING:
            submissions.move(session, submission, Status.DEPLOYED, "passing the stress check")
            begin(session, Flow.EVALUATION, run_id, submission)
    return run_id


def is_being_evaluated(submission: Submission) -> bool:
    return submission.eval_status is EvalStatus.PENDING


def _score_awaited(topic: str, run: Run) -> str | None:
    submission = run.submission()
    with run.platform.registry.read() as session:
        evaluation = runs.current(session, Flow.EVALUATION, submission)
        if not evaluation or topic in measurements.of_run(session, evaluation.id):
            return None
    # Also for a run that is lost: the sweep restarts that, or gives the verdict itself.
    return f"the {topic} score" if is_being_evaluated(submission) else None


def _sensor(name: str, topic: str) -> Stage:
    return Stage(name, lambda _: None, partial(_score_awaited, topic), always, sensor=True)


STRESS_CHECK = Stage("stress_check", _stress_check, service_settled)
MARK_DEPLOYED = Stage("mark_deployed", _mark_deployed, applies=lambda s: s.status in ACTIVE)
M_EVAL_SENSOR = _sensor("m_eval_sensor", measurements.CHARACTER)
SAFETY_SENSOR = _sensor("safety_sensor", measurements.SAFETY)
