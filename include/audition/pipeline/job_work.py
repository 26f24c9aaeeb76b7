"""What each kind of job does."""

import logging
import os
import tempfile
from pathlib import Path

from pydantic import BaseModel

from audition.artifacts import open_store
from audition.artifacts.manifest import (
    MANIFEST,
    ArtifactWriter,
    Manifest,
    stored_manifest,
    verify,
)
from audition.checkpoints.checkpoint import read_checkpoint
from audition.checkpoints.damage import measure_damage
from audition.checkpoints.hub import Hub
from audition.checkpoints.kernel import kernel_for
from audition.checkpoints.preflight import read_chat_model, read_reward_model
from audition.checkpoints.quantizer import quantize
from audition.checkpoints.source import Source
from audition.checkpoints.tensorizer import tensorize
from audition.errors import ErrorCode, InputError, PlatformError
from audition.gates.m_eval import MEval
from audition.gates.safety import score_safety
from audition.gates.scores import Score
from audition.gates.topics import CHARACTER
from audition.judges.classifier import Exchange, load_classifier
from audition.judges.judge import load_judge
from audition.pipeline.messages import (
    TOKEN_VARIABLE,
    BuildJob,
    DamageFound,
    DamageJob,
    Flags,
    Job,
    MEvalJob,
    ProprietyJob,
    SafetyJob,
    Scores,
)
from audition.responders import build_responder, patient_ask
from audition.schemas.repo import is_folder

log = logging.getLogger("audition.job")


def _open(job: BuildJob | DamageJob) -> Source:
    source = Hub(job.hub_endpoint, os.environ.get(TOKEN_VARIABLE)).open(job.repo, job.revision)
    if source.revision != job.revision:
        raise InputError(f"{job.repo} changed after it was checked. Submit it anew.")
    return source


def _build(job: BuildJob) -> Manifest:
    source = _open(job)
    out = ArtifactWriter(open_store(job.store), job.prefix)
    with tempfile.TemporaryDirectory() as scratch:
        if job.kind == "tensorize":
            manifest = tensorize(read_reward_model(source), Path(scratch), out)
        else:
            model = read_chat_model(source)
            manifest = quantize(model, job.scheme, kernel_for("auto"), Path(scratch), out)
    if is_folder(job.repo):
        _open(job)  # or weights that were saved meanwhile would be kept under the old revision
    return manifest


def _fetch_artifact(job: DamageJob, scratch: Path) -> Path:
    store = open_store(job.store)
    manifest = stored_manifest(store, job.prefix)
    if manifest is None:
        raise PlatformError(
            "The model artifact is corrupt: its files are not those it lists.",
            code=ErrorCode.ARTIFACT_CORRUPT,
        )
    folder = store.folder(job.prefix, [*manifest.files, MANIFEST], scratch)
    verify(folder)  # or our corruption would be measured, and blamed on the scheme
    return folder


def _damage(job: DamageJob) -> DamageFound:
    try:
        checkpoint = read_checkpoint(_open(job))
    except InputError as error:
        return DamageFound(unmeasured=f"Its source can no longer be read. {error!s:.900}")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        log.info("comparing the artifact with its source")
        try:
            damage = measure_damage(checkpoint, _fetch_artifact(job, scratch), scratch)
        except InputError as error:
            return DamageFound(unmeasured=f"{error!s:.1000}")
    return DamageFound(damage=damage)


def _m_eval(job: MEvalJob) -> Scores:
    log.info("loading the judge")
    m_eval = MEval(load_judge(job.gates, job.endpoint), job.personas, job.gates, log.info)
    scores = {
        CHARACTER: m_eval.score_character(
            patient_ask(build_responder(job.responder, job.caller, job.deadlines))
        )
    }
    return Scores(scores | (m_eval.score_other_topics() if job.endpoint.url else {}))


def _safety(job: SafetyJob) -> Score:
    log.info("loading the classifier")
    ask = patient_ask(build_responder(job.responder, job.caller, job.deadlines))
    classifier = load_classifier(job.gates, job.endpoint)
    return score_safety(ask, classifier, job.personas, job.answered, job.gates.seed, log.info)


def _flag(job: ProprietyJob) -> Flags:
    classifier = load_classifier(job.gates, job.endpoint)
    risks = classifier.risks([Exchange(*exchange) for exchange in job.exchanges])
    return Flags(flagged=[risk > classifier.threshold for risk in risks])


def do(job: Job) -> BaseModel:
    match job:
        case BuildJob():
            return _build(job)
        case DamageJob():
            return _damage(job)
        case MEvalJob():
            return _m_eval(job)
        case SafetyJob():
            return _safety(job)
        case ProprietyJob():
            return _flag(job)
