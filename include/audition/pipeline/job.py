"""The one command behind every heavy stage: a typed job in, a typed result out, through a store.

It opens strangers' files, so it never sees the registry.
"""

import argparse
import logging
import os
import tempfile
import threading
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from audition.artifacts import open_store
from audition.artifacts.manifest import ArtifactWriter, Manifest
from audition.checkpoints.hub import Hub
from audition.checkpoints.kernel import kernel_for
from audition.checkpoints.preflight import read_chat_model, read_reward_model
from audition.checkpoints.quantizer import quantize
from audition.checkpoints.tensorizer import tensorize
from audition.errors import InputError, PlatformError
from audition.gates.character import score_character
from audition.gates.classifier import Exchange, load_classifier
from audition.gates.judge import load_judge
from audition.gates.safety import score_safety
from audition.gates.scores import Score
from audition.personas.packaged import packaged_personas
from audition.pipeline.messages import (
    JOB_FILE,
    MAX_MESSAGE_BYTES,
    RESULT_FILE,
    TOKEN_VARIABLE,
    BuildJob,
    Flags,
    Job,
    ProprietyJob,
    ScoreJob,
)
from audition.processes import run_main
from audition.serving.client import PredictorClient
from audition.settings.gates import Endpoint, Gates

log = logging.getLogger("audition.job")


def _build(job: BuildJob) -> Manifest:
    source = Hub(job.hub_endpoint, os.environ.get(TOKEN_VARIABLE)).open(job.repo, job.revision)
    if source.revision != job.revision:
        raise InputError(f"{job.repo} changed after it was checked. Redeploy to start again.")
    out = ArtifactWriter(open_store(job.store), job.prefix)
    with tempfile.TemporaryDirectory() as scratch:
        if job.kind == "tensorize":
            return tensorize(read_reward_model(source), Path(scratch), out)
        return quantize(read_chat_model(source), job.scheme, kernel_for("auto"), Path(scratch), out)


def _score(job: ScoreJob) -> Score:
    ask = PredictorClient(job.url, job.request_seconds).reply
    log.info("loading %s", job.model)
    if job.kind == "m_eval":
        return score_character(ask, load_judge(job.model), log.info)
    classifier = load_classifier(Gates(safety_classifier=job.model), Endpoint())
    return score_safety(ask, classifier, packaged_personas(), job.answered, 0, log.info)


def _flag(job: ProprietyJob) -> Flags:
    classifier = load_classifier(Gates(safety_classifier=job.model), Endpoint())
    risks = classifier.risks([Exchange(*exchange) for exchange in job.exchanges])
    return Flags(flagged=[risk > classifier.threshold for risk in risks])


def _do(job: Job) -> BaseModel:
    if isinstance(job, BuildJob):
        return _build(job)
    return _score(job) if isinstance(job, ScoreJob) else _flag(job)


def run_job_at(store_uri: str, prefix: str) -> None:
    store = open_store(store_uri)
    message = store.read(prefix + JOB_FILE, MAX_MESSAGE_BYTES)
    if message is None:
        raise PlatformError(f"There is no job at {store.uri(prefix)}.")
    job: Job = TypeAdapter(Job).validate_json(message)
    store.write(prefix + RESULT_FILE, _do(job).model_dump_json().encode())


def _end_with_stdin() -> None:
    while os.read(0, 1):
        pass
    os._exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the job under PREFIX in STORE.")
    parser.add_argument("store")
    parser.add_argument("prefix")
    parser.add_argument(
        "--end-with-stdin", action="store_true", help="so as not to outlive a worker that is killed"
    )
    arguments = parser.parse_args()
    if arguments.end_with_stdin:
        threading.Thread(target=_end_with_stdin, daemon=True).start()
    run_job_at(arguments.store, arguments.prefix)


if __name__ == "__main__":
    run_main(main)
