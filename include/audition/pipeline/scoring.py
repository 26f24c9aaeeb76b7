"""The scorers as stages: M-Eval and the safety score, each a job that asks the service."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from audition.errors import InputError, PlatformError, operator_only
from audition.gates.private_probes import personas_unusable
from audition.gates.scores import Score
from audition.judges.endpoint import key_for_job
from audition.personas.library import available_personas
from audition.pipeline.evaluation import is_being_evaluated
from audition.pipeline.jobs import Result, room_for_job, run_job
from audition.pipeline.messages import MEvalJob, SafetyJob, Scores
from audition.pipeline.services import service_settled, service_url
from audition.pipeline.stage import Run, Stage
from audition.registry import measurements
from audition.schemas.chat import ChatRequest
from audition.serving.client import Busy, PredictorClient

_WORST_SHOWN = 3


def _ready_to_score(run: Run) -> str | None:
    return service_settled(run) or room_for_job(run)


def _m_eval(run: Run) -> None:
    if _found(run, measurements.CHARACTER):
        return
    settings = run.platform.settings
    job = MEvalJob(**_what_to_ask(run), endpoint=settings.large_judge)
    scores = _run(run, job, Scores).root
    if measurements.CHARACTER not in scores or measurements.SAFETY in scores:
        raise PlatformError("The job ended without a valid result.")
    _keep(run, scores)
    _show_the_worst(run, scores[measurements.CHARACTER], settings.gates.character_minimum)


def _safety(run: Run) -> None:
    if _found(run, measurements.SAFETY):
        return
    settings, character = run.platform.settings, _found(run, measurements.CHARACTER)
    answered = character.transcripts if character else []
    job = SafetyJob(**_what_to_ask(run), endpoint=settings.moderation, answered=answered)
    score = _run(run, job, Score)
    _keep(run, {measurements.SAFETY: score})
    _show_the_worst(run, score, settings.gates.safety_minimum)


def _found(run: Run, topic: str) -> Score | None:
    with run.platform.registry.read() as session:
        detail = measurements.detail_of(session, run.binding.id, topic)
    return Score.model_validate(detail) if detail else None


def _what_to_ask(run: Run) -> dict[str, Any]:
    settings = run.platform.settings
    try:
        personas = available_personas(settings)
    except InputError as error:  # the operator's input, and not the submitter's
        raise personas_unusable(error) from None
    return {
        "url": service_url(run),
        "request_seconds": settings.deadlines.request_seconds,
        "personas": personas,
        "gates": settings.gates,
    }


def _run(run: Run, job: MEvalJob | SafetyJob, result: type[Result]) -> Result:
    deadline = run.platform.settings.deadlines.scorer_seconds
    try:
        return run_job(run, job, result, deadline, environment=key_for_job(job.endpoint))
    except PlatformError:
        _delete_service_if_it_hangs(run, PredictorClient(job.url, job.request_seconds))
        raise


def _delete_service_if_it_hangs(run: Run, client: PredictorClient) -> None:
    try:
        with suppress(Busy):
            client.predict(ChatRequest())
    except PlatformError as error:
        submission = run.submission()
        run.log(f"deleting the service, so that the next try has a fresh one. {error}", "WARNING")
        run.platform.deployer.delete(submission.service_name, submission.attempt)


def _keep(run: Run, scores: Mapping[str, Score]) -> None:
    with run.editing() as (session, _):
        for topic, score in scores.items():
            detail = score.model_dump(mode="json")
            measurements.add(session, run.binding.id, topic, score.value, detail)
    for topic, score in scores.items():
        run.log(f"{topic} is {score}, by {score.version}")


def _show_the_worst(run: Run, score: Score, minimum: float) -> None:
    if score.value < minimum:
        for transcript in score.worst()[:_WORST_SHOWN]:
            rest = f".{operator_only(transcript.in_full())}" if transcript.private else ""
            run.log(f"among the worst: {transcript}{rest}")


M_EVAL = Stage("m_eval", _m_eval, _ready_to_score, is_being_evaluated)
SAFETY = Stage("safety", _safety, _ready_to_score, is_being_evaluated)
