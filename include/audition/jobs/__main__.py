"""The one command behind every heavy stage: a typed job in, a typed result out, through a store.

It opens strangers' files, so it never sees the registry.
"""

import argparse
import logging
import os
import threading
from typing import Annotated

from pydantic import Field, TypeAdapter

from audition.artifacts import open_store
from audition.artifacts.folder import FolderStore
from audition.errors import PlatformError
from audition.jobs.damage import DamageJob
from audition.jobs.job import JOB_FILE, MAX_MESSAGE_BYTES, RESULT_FILE
from audition.jobs.m_eval import MEvalJob
from audition.jobs.propriety import ProprietyJob
from audition.jobs.quantize import QuantizeJob
from audition.jobs.reach import ReachJob
from audition.jobs.safety import SafetyJob
from audition.jobs.tensorize import TensorizeJob
from audition.jobs.train_reward import TrainRewardJob
from audition.system import progress
from audition.system.exit_message import run_main
from audition.system.processes import freezing_gc

AnyJob = Annotated[
    QuantizeJob
    | TensorizeJob
    | DamageJob
    | MEvalJob
    | SafetyJob
    | ProprietyJob
    | ReachJob
    | TrainRewardJob,
    Field(discriminator="kind"),
]


def run_job_at(store_uri: str, prefix: str) -> None:
    store = open_store(store_uri)
    message = store.read(prefix + JOB_FILE, MAX_MESSAGE_BYTES)
    if message is None:
        raise PlatformError(f"There is no job at {store.uri(prefix)}.")
    job: AnyJob = TypeAdapter(AnyJob).validate_json(message)
    if job.reads_users_text and isinstance(store, FolderStore):
        store.delete(prefix)
    store.write(prefix + RESULT_FILE, job.run().model_dump_json().encode())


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
    progress.log.setLevel(logging.DEBUG)
    with freezing_gc():
        run_job_at(arguments.store, arguments.prefix)


if __name__ == "__main__":
    run_main(main)
