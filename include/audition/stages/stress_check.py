"""Send the service full-length requests, and fail a model that is too slow."""

from audition.errors import Fault, PlatformError
from audition.schemas.chat import ChatRequest
from audition.serving.client import PredictorClient
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import recorded
from audition.stages.shared.service import wait_for_service


@recorded(waits=wait_for_service)
def stress_check(stage: StageContext) -> None:
    from audition.gates.stress import run_stress

    settings, services = stage.platform.settings, stage.platform.services
    url = services.address(stage)

    def ask(chat: ChatRequest) -> str:
        stage.submission()  # a cancelled submission sends no more
        return PredictorClient(url, settings.deadlines.request_seconds).reply(chat)

    params = stage.submission().spec.generation_params
    report, problem = run_stress(ask, params, settings.stress, stage.log)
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
    if problem.fault is Fault.PLATFORM and (death := services.report_failure(stage, url)):
        raise PlatformError(f"{problem} {death}")
    raise problem
