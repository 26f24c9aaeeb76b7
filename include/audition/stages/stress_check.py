"""Send the service full-length requests, and fail a model that is too slow."""

from audition.errors import Fault, PlatformError
from audition.responders import build_responder
from audition.responders.spending import metered
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import recorded
from audition.stages.shared.service import connect, wait_for_service


@recorded(waits=wait_for_service)
def stress_check(stage: StageContext) -> None:
    from audition.gates.stress import run_stress

    settings, services = stage.platform.settings, stage.platform.services
    params = stage.submission().spec.generation_params
    with metered(stage.platform.registry) as meter:
        report, problem = run_stress(
            build_responder(connect(stage), stage.run.submission_id, settings.deadlines, meter),
            params,
            settings.stress,
            stage.log,
            extra_seconds=settings.deadlines.extra_seconds(params.max_output_tokens),
            before_request=stage.submission,  # a cancelled submission sends no more
            on_work=stage.note_work,
        )
    with stage.editing() as (_, submission):
        submission.stress = report
    if report.mean is not None:
        percentiles = ", ".join(f"p{p} {value:.2f}" for p, value in report.percentiles.items())
        stage.log(
            f"{report.requests} requests, {report.failures} failed; "
            f"seconds: {percentiles}, mean {report.mean:.2f}"
        )
    if problem is None:
        return
    if problem.fault is Fault.PLATFORM and (death := services.report_failure(stage)):
        raise PlatformError(f"{problem} {death}")
    raise problem
