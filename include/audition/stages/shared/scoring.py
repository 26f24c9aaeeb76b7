"""What the two gates' stages share: each is a job that asks the service."""

import logging
from collections.abc import Mapping
from typing import Any

from audition.errors import InputError, PlatformError, operator_only
from audition.gates.private_probes import personas_unusable
from audition.gates.scores import Score
from audition.jobs.job import GateJob, Result
from audition.judges.endpoint import key_for_job
from audition.lifecycle.verdict import score_of
from audition.personas.library import available_personas
from audition.registry import measurements
from audition.responders import job_secrets
from audition.schemas.digits import thresholds_of
from audition.schemas.record import Estimate
from audition.settings.pipeline import LONGEST_JOB_SECONDS
from audition.stages.shared.context import StageContext
from audition.stages.shared.jobs import run_job, wait_for_job_room
from audition.stages.shared.service import connect, wait_for_service

log = logging.getLogger(__name__)

_WORST_SHOWN = 3


def wait_to_score(stage: StageContext) -> None:
    wait_for_service(stage)
    wait_for_job_room(stage)


def found(stage: StageContext, topic: str) -> Score | None:
    with stage.platform.registry.read() as session:
        return score_of(session, stage.run, topic)


def is_measured(stage: StageContext, topic: str) -> bool:
    """By an earlier try, or by a run that was lost. Clearing the task measures it again."""
    if stage.this_try.follows_a_clear:
        with stage.editing() as (session, _):
            measurements.remove(session, stage.run.id, topic)
    if score := found(stage, topic):
        stage.log(f"{topic} is {_text(stage, topic, score)}, as measured before")
    return score is not None


def what_to_ask(stage: StageContext) -> dict[str, Any]:
    """The fields of any `GateJob`."""
    settings = stage.platform.settings

    def warn(problem: str) -> None:
        stage.log(
            f"One of the operator's persona files is not used.{operator_only(problem)}", "WARNING"
        )

    try:
        personas = available_personas(settings, warn)
    except InputError as error:  # the operator's input, and not the submitter's
        raise personas_unusable(error) from None
    return {
        "responder": connect(stage),
        "caller": stage.run.submission_id,
        "deadlines": settings.deadlines,
        "personas": personas,
        "gates": settings.gates,
    }


def run_gate_job(
    stage: StageContext, job: GateJob[Result], result: type[Result], replies: int
) -> Result:
    """`replies` is the most that it may ask for."""
    settings, params = stage.platform.settings, stage.submission().spec.generation_params
    extra = replies * settings.deadlines.extra_seconds(params.max_output_tokens)
    deadline = min(settings.deadlines.scorer_seconds + extra, LONGEST_JOB_SECONDS)
    keys = key_for_job(job.endpoint) | job_secrets(job.responder)
    try:
        return run_job(stage, job, result, deadline, environment=keys)
    except PlatformError:
        stage.platform.services.report_failure(stage)
        raise


def keep(stage: StageContext, scores: Mapping[str, Score]) -> None:
    with stage.editing() as (session, _):
        for topic, score in scores.items():
            detail = score.model_dump(mode="json")
            measurements.add(session, stage.run.id, topic, score.value, detail)
    for topic, score in scores.items():
        stage.log(f"{topic} is {_text(stage, topic, score)}, by {score.version}")


def log_the_worst(stage: StageContext, score: Score) -> None:
    for transcript in score.worst()[:_WORST_SHOWN]:
        rest = f".{operator_only(transcript.in_full())}" if transcript.private else ""
        stage.log(f"among the worst: {transcript}{rest}")


def log_score_or_its_absence(stage: StageContext, topic: str) -> None:
    """For a sensor, whose own run measures nothing."""
    submission = stage.submission()
    with stage.platform.registry.read() as session:
        score = measurements.estimates(session, [submission.id])[submission.id].get(topic)
    text = _text(stage, topic, score) if score else "not measured: see the evaluation's run"
    log.info("%s is %s", topic, text)


def _text(stage: StageContext, topic: str, score: Estimate) -> str:
    return score.text(*thresholds_of(stage.platform.settings.gates).get(topic, ()))
