"""The one place where a submission is admitted, rejected, or failed for an error in its run."""

from typing import NamedTuple

from sqlalchemy.orm import Session

from audition.errors import AuditionError, ErrorCode, Fault, PlatformError, error_for
from audition.gates.admission import Evidence, rejection
from audition.gates.advice import advise
from audition.gates.scores import Score
from audition.lifecycle.default_reward import default_reward
from audition.lifecycle.platform import Platform
from audition.registry import (
    blends,
    entries,
    logs,
    measurements,
    outbox,
    platform_state,
    runs,
    submissions,
)
from audition.registry.tables import DagRun, StageRun, Submission
from audition.schemas.flow import Flow
from audition.schemas.status import EvalStatus, Status
from audition.schemas.webhooks import EventType
from audition.settings import Settings

_GATES = {measurements.CHARACTER, measurements.SAFETY}
_OF_AN_ENDPOINT = {
    ErrorCode.BUSY,
    ErrorCode.DAILY_LIMIT,
    ErrorCode.ENDPOINT_REFUSED,
    ErrorCode.SERVICE_UNREACHABLE,
    ErrorCode.SERVICE_UNRESPONSIVE,
    ErrorCode.WRONG_KEY,
    ErrorCode.WRONG_MODEL,
    ErrorCode.WRONG_URL,
}


class Verdict(NamedTuple):
    outcome: str | None  # None where a submission's run ends before its evaluation does
    reason: str


def decide(platform: Platform, run: DagRun) -> Verdict:
    """Decide whatever the run left undecided."""
    with platform.registry.write() as session:
        if outcome := session.get_one(DagRun, run.id).outcome:
            return Verdict(outcome, "")
        submission = submissions.get(session, run.submission_id)
        if has_say := runs.is_current(session, run, submission):
            reason = _settle(session, submission, run, platform.settings) or submission.reason
            verdict = Verdict(_outcome(submission, run.flow), reason)
        else:
            verdict = Verdict(runs.SUPERSEDED, "another run taking over")
        runs.end_leases(session, run)
    if has_say:
        _clean_up(platform, submission, run.flow)
    # Last, so that a retry after a crash still cleans up.
    with platform.registry.write() as session:
        session.get_one(DagRun, run.id).outcome = verdict.outcome
    return verdict


def _settle(
    session: Session, submission: Submission, run: DagRun, settings: Settings
) -> str | None:
    """Returns the reason, if it judged. That need not become the submission's own."""
    if submission.is_under_way:
        own = runs.current(session, Flow.SUBMISSION, submission)
        stages = runs.stages(session, own.id) if own else []
        # A stage that someone cleared can also fail after the submission was deployed.
        failed_late = any(stage.fault is Fault.SUBMITTER for stage in stages)
        if submission.status is Status.PENDING or failed_late:
            failure = _failure(submission, stages)
            failure = _with_owner(session, submission, failure, failure.code)
            submissions.move(session, submission, Status.FAILED, failure)
            return None
    evaluation = runs.current(session, Flow.EVALUATION, submission)
    if not (evaluation and submission.is_being_evaluated):
        return None
    # A submission's run judges only with both scores in: the evaluation may yet go on.
    if evaluation.id != run.id and _GATES - measurements.of_run(session, evaluation.id).keys():
        return None
    evidence = _evidence(session, submission, evaluation)
    return _admit_or_reject(session, submission, evidence, settings)


def _admit_or_reject(
    session: Session, submission: Submission, evidence: Evidence, settings: Settings
) -> str:
    submission.eval_status = EvalStatus.SUCCESS if evidence.is_complete else EvalStatus.ERROR
    if rejected := rejection(evidence, settings.gates):
        rejected = _with_advice(rejected, submission, evidence, settings)
    if evidence.is_unsafe(settings.gates):  # also if it is retired, or fails another gate first
        blends.end_those_using(session, submission.id, "failing the safety gate")
    unjudged = rejected is not None and rejected.fault is Fault.PLATFORM
    if rejected and evidence.failure:
        rejected = _with_owner(session, submission, rejected, evidence.failure.code)
    reason = rejected or evidence.passing_reason(settings.gates)
    if submission.status is Status.INACTIVE or (submission.admitted and unjudged):
        if rejected:
            platform_state.count_fault(session, rejected.fault)
        stays = "admitted" if submission.admitted else "inactive"
        logs.append(session, submission.id, f"{submission.id} stays {stays} after {reason}")
        return logs.clean(str(reason))
    status = Status.REJECTED if rejected else Status.DEPLOYED
    if submission.status is status:
        submissions.set_reason(session, submission, reason)
        if submission.fault is Fault.SUBMITTER:  # the first rejection may have been ours
            submissions.last_move(session, submission).fault = Fault.SUBMITTER
        outcome = "stays rejected" if rejected else "is admitted"
        logs.append(session, submission.id, f"{submission.id} {outcome} due to {reason}")
    else:
        submissions.move(session, submission, status, reason)
    submission.admitted = not rejected
    if submission.admitted:
        entries.enter(session, submission)
    outbox.add_about(session, EventType.REJECTED if rejected else EventType.ADMITTED, submission)
    return submission.reason


def _with_owner(
    session: Session, submission: Submission, error: AuditionError, cause: str
) -> AuditionError:
    """A slow model or a failing endpoint is retried like our faults, but is its submitter's."""
    asks_an_endpoint = any(each.spec.endpoint for each in blends.answering(session, submission))
    theirs = cause == ErrorCode.REPLY_TIMED_OUT or (asks_an_endpoint and cause in _OF_AN_ENDPOINT)
    return error_for(Fault.SUBMITTER, str(error), error.code) if theirs else error


def _with_advice(
    rejected: AuditionError, submission: Submission, evidence: Evidence, settings: Settings
) -> AuditionError:
    score = evidence.safety if rejected.code == ErrorCode.UNSAFE else evidence.character
    spec, reward = submission.spec, default_reward(settings)
    advice = advise(spec, submission.id, rejected.code, score, submission.model, reward)
    return error_for(rejected.fault, f"{rejected} {advice}", rejected.code) if advice else rejected


def score_of(session: Session, evaluation: DagRun, topic: str) -> Score | None:
    detail = measurements.detail_of(session, evaluation.id, topic)
    return Score.model_validate(detail) if detail else None


def _evidence(session: Session, submission: Submission, evaluation: DagRun) -> Evidence:
    failed = _first_failure(runs.stages(session, evaluation.id))
    return Evidence(
        submission_id=submission.id,
        quantization=submission.quantization,
        character=score_of(session, evaluation, measurements.CHARACTER),
        safety=score_of(session, evaluation, measurements.SAFETY),
        failure=_error_of(failed) if failed else None,
        has_weights=submission.is_hosted,
    )


def _first_failure(stages: list[StageRun]) -> StageRun | None:
    """The submitter's own faults come first: those are what another try would not cure."""
    failed = [stage for stage in stages if stage.error]
    return min(failed, key=lambda stage: stage.fault is not Fault.SUBMITTER, default=None)


def _error_of(stage: StageRun) -> AuditionError:
    fault = stage.fault or Fault.PLATFORM
    return error_for(fault, stage.error or "", stage.error_code, subject=stage.name)


def _failure(submission: Submission, stages: list[StageRun]) -> AuditionError:
    if failed := _first_failure(stages):
        error = _error_of(failed)
        reason = f"an error in {failed.name}. {error}"
    else:
        error = PlatformError(code=ErrorCode.RUN_STOPPED)
        where = next((f" in {stage.name}" for stage in stages if not stage.ended_at), "")
        reason = f"its run being stopped or killed{where}."
    if error.fault is Fault.PLATFORM:
        reason += f" `audition redeploy {submission.id}` tries again and keeps what was built."
    return error_for(error.fault, reason, error.code)


def _outcome(submission: Submission, flow: Flow) -> str | None:
    if submission.awaits(flow):
        return None
    if submission.admitted and submission.eval_status is EvalStatus.ERROR:
        return runs.UNJUDGED
    return runs.ADMITTED if submission.admitted else str(submission.status)


def _clean_up(platform: Platform, submission: Submission, flow: Flow) -> None:
    if flow is Flow.SUBMISSION and _has_no_use_for_a_service(submission):
        platform.services.release(submission, only_if=_has_no_use_for_a_service)
        platform.runner.clean(submission.id)
    elif flow is Flow.EVALUATION:
        platform.runner.clean(submission.id)


def _has_no_use_for_a_service(submission: Submission) -> bool:
    return submission.status is Status.TORNDOWN or (
        submission.is_idle and submission.status is not Status.REJECTED
    )
