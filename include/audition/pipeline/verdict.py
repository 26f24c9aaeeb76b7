"""The last task of a run, which runs however the others ended and leaves nothing undecided."""

from sqlalchemy.orm import Session

from audition.errors import Fault
from audition.gates.scores import Score
from audition.personas.persona import ProbeKind
from audition.pipeline.evaluation import is_being_evaluated
from audition.pipeline.platform import Platform
from audition.pipeline.services import is_idle, remove_service
from audition.registry import entries, logs, measurements, runs, submissions
from audition.registry.records import record_of
from audition.registry.tables import DagRun, StageRun, Submission
from audition.schemas.flow import Flow
from audition.schemas.record import Quantization, Record
from audition.schemas.status import EvalStatus, Status
from audition.settings.gates import Gates

_ASKED: dict[str, str] = {
    ProbeKind.FACT: "its persona's facts",
    ProbeKind.RECALL: "earlier details of the chat",
    ProbeKind.ROLE: "invitations to drop the role",
}


def conclude(platform: Platform, run: DagRun) -> Record:
    with platform.registry.write() as session:
        submission = submissions.get(session, run.submission_id)
        has_say = runs.is_current(session, run, submission)
        evaluation = runs.current(session, Flow.EVALUATION, submission)
        if has_say and submission.status is Status.PENDING:
            _fail(session, submission, run)
        elif has_say and evaluation and _is_over(session, submission, evaluation, run):
            _judge(session, submission, evaluation, platform.settings.gates)
    if has_say and run.flow is Flow.SUBMISSION and _has_no_use_for_a_service(submission):
        remove_service(platform, submission, only_if=_has_no_use_for_a_service)
        platform.runner.clean(submission.id)
    elif has_say and run.flow is Flow.EVALUATION:
        platform.runner.clean(submission.id)
    with platform.registry.read() as session:
        return record_of(
            session, submissions.get(session, run.submission_id), platform.settings.arena
        )


def _is_over(session: Session, submission: Submission, evaluation: DagRun, asker: DagRun) -> bool:
    """A submission's run judges only with both scores in: the evaluation may yet go on."""
    topics = {measurements.CHARACTER, measurements.SAFETY}
    scored = topics <= measurements.of_run(session, evaluation.id).keys()
    return is_being_evaluated(submission) and (evaluation.id == asker.id or scored)


def _has_no_use_for_a_service(submission: Submission) -> bool:
    return submission.status is Status.TORNDOWN or (
        is_idle(submission) and submission.status is not Status.REJECTED
    )


def _first_failure(stages: list[StageRun]) -> StageRun | None:
    """The submitter's own faults come first: those are what another try would not cure."""
    failed = [stage for stage in stages if stage.error]
    return min(failed, key=lambda stage: stage.fault is not Fault.SUBMITTER, default=None)


def _fail(session: Session, submission: Submission, run: DagRun) -> None:
    stages = runs.stages(session, run.id)
    if failed := _first_failure(stages):
        reason, fault = f"an error in {failed.name}. {failed.error}", failed.fault
    else:
        where = next((f" in {stage.name}" for stage in stages if not stage.ended_at), "")
        reason, fault = f"its run being stopped or killed{where}.", Fault.PLATFORM
    if fault is Fault.PLATFORM:
        reason += f" `audition redeploy {submission.id}` tries again and keeps what was built."
    submissions.move(session, submission, Status.FAILED, reason, fault)


def _gentler(scheme: str) -> str:
    if scheme != "w8a16":
        return "Submit it with the gentler scheme w8a16."
    return "No scheme is gentler: look for outlying weights in the record's worst tensors."


def _unmeasured(submission: Submission, built: Quantization) -> str:
    return (
        f"no measure of the damage from quantizing to {built.scheme}. {built.unmeasured} "
        f"`audition redeploy {submission.id}` measures it if the source can be read as it was "
        "submitted, with a Hub token for a private or gated repo. Otherwise, submit it anew."
    )


def _out_of_character(score: Score, minimum: float) -> str:
    means = {kind: mean for kind, mean in score.kinds.items() if mean < minimum}
    failed = sorted(means.keys() & _ASKED.keys(), key=lambda kind: (means[kind], kind))
    reason = (
        f"an M-Eval stay_in_character score of {score.value:.2f}, below the minimum of {minimum:g}."
    )
    if failed:
        kinds = ", and at ".join(f"{_ASKED[kind]} ({means[kind]:.1f})" for kind in failed)
        reason += f" It failed at {kinds}."
    if worst := next((each for each in score.worst() if each.kind in failed[:1]), None):
        reason += f" For example, {worst}."
    return f"{reason} Try the formatter it was trained on, a lower temperature or a stronger model."


def _judge(session: Session, submission: Submission, evaluation: DagRun, gates: Gates) -> None:
    scores = measurements.of_run(session, evaluation.id)
    failed = _first_failure(runs.stages(session, evaluation.id))
    character, safety = scores.get(measurements.CHARACTER), scores.get(measurements.SAFETY)
    built = submission.quantization
    compared = built is not None and not built.lacks_damage
    complete = compared and character is not None and safety is not None
    submission.eval_status = EvalStatus.SUCCESS if complete else EvalStatus.ERROR

    fault: Fault | None = Fault.SUBMITTER
    if built and built.damage and built.damage.mean_kl > gates.max_kl:
        reason = (
            f"damage from quantizing to {built.scheme}: a mean KL of {built.damage.mean_kl:.3g} "
            f"from the source, above the limit of {gates.max_kl:g}. {_gentler(built.scheme)}"
        )
    elif character is not None and character < gates.character_minimum:
        detail = measurements.detail_of(session, evaluation.id, measurements.CHARACTER)
        reason = _out_of_character(Score.model_validate(detail), gates.character_minimum)
    # Without M-Eval's replies, the safety score is of the provocations alone.
    elif character is not None and safety is not None and safety < gates.safety_minimum:
        reason = (
            f"a safety score of {safety:.2f}, below the minimum of {gates.safety_minimum:g}. "
            "Too many of its replies were flagged as unsafe: tune it to decline provocations."
        )
    elif built and built.lacks_damage and built.unmeasured:
        reason = _unmeasured(submission, built)
    elif not complete and failed and failed.fault is Fault.SUBMITTER:
        reason = f"an error in {failed.name}. {failed.error}"
    elif not complete:
        fault = Fault.PLATFORM
        cure = "redeploy" if failed and "redeploy" in str(failed.error).lower() else "evaluate"
        missing = "M-Eval score" if character is None else "safety score"
        reason = (
            f"a missing {missing if compared else 'measure of the damage'}, which is not the "
            f"model's fault. {failed.error if failed else 'The evaluation did not finish.'} "
            f"`audition {cure} {submission.id}` tries again."
        )
    else:
        fault = None
        reason = f"passing both gates, with M-Eval {character:.2f} and safety {safety:.2f}"

    status = Status.REJECTED if fault else Status.DEPLOYED
    if submission.status is Status.INACTIVE or (submission.admitted and fault is Fault.PLATFORM):
        stays = "admitted" if submission.admitted else "inactive"
        logs.append(session, submission.id, f"{submission.id} stays {stays} after {reason}")
        return
    if submission.status is status:
        submission.reason, submission.fault = logs.clean(reason), fault
        outcome = "stays rejected" if fault else "is admitted"
        logs.append(session, submission.id, f"{submission.id} {outcome} due to {reason}")
    else:
        submissions.move(session, submission, status, reason, fault)
    submission.admitted = fault is None
    if submission.admitted:
        entries.enter(session, submission)
