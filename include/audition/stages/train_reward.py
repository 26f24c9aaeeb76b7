"""Train the reward model in a job, measure it on unseen chats, and store it."""

from contextlib import suppress
from functools import partial

from audition.artifacts.manifest import stored_manifest
from audition.artifacts.trained import new_prefix
from audition.errors import PlatformError, Superseded
from audition.jobs.job import TOKEN_VARIABLE
from audition.jobs.launch import Launcher
from audition.jobs.messages import users_text_for
from audition.jobs.runner import TRAIN, TRAIN_ON_GPU
from audition.jobs.train_reward import EXAMPLES_FILE, Trained, TrainRewardJob, examples_file
from audition.registry import capacity
from audition.registry.tables import ArtifactKind
from audition.rewards.examples import Example
from audition.stages.shared.task import Skipped
from audition.stages.shared.training import NoRoomYet, TrainingContext, training_stage
from audition.system.progress import reported_work

# Parameters times examples that four cores get through within the default deadline.
_CPU_WORK = 4 * 10**11


@training_stage
def train_reward(stage: TrainingContext) -> None:
    training = stage.training()
    if training.model:
        return
    if training.report:
        raise Skipped(training.report.summary)
    if training.base is None:
        raise PlatformError("collect_preferences has not pinned the base. Clear that task.")
    job_name, messages = _take_room(stage), stage.platform.stores[ArtifactKind.MODEL]
    try:
        with users_text_for(messages, stage.examples_prefix(training.id)):
            if not (examples := stage.collect()):
                raise Skipped("Too few examples are left to train on.")
            on_cpus = job_name == TRAIN and not stage.platform.sizing.budget.gpus
            if on_cpus and (most := _CPU_WORK // training.base.parameters) < len(examples):
                stage.log(
                    f"on CPUs, a base of this size is trained on the newest {most:,} examples"
                )
                examples = examples[-most:]
            _train(stage, job_name, examples)
    finally:
        stage.delete_examples(training.id)
        stage.release_room()


def _take_room(stage: TrainingContext) -> str:
    """Returns the job's name. A cluster's GPU is waited for only if one is kept for jobs, since
    services may hold the others for weeks."""
    settings = stage.platform.settings
    name = TRAIN_ON_GPU if settings.mode == "cluster" and settings.cluster.gpus else TRAIN
    place = stage.request_room(name)
    if place and name == TRAIN_ON_GPU and not stage.platform.sizing.budget.kept_for_jobs:
        stage.log("no GPU is free, so it trains on CPUs")
        stage.release_room()
        place = stage.request_room(name := TRAIN)
    if place:
        stage.log(f"waiting for room to run (place {place} in the queue)")
        raise NoRoomYet(name)
    return name


def _train(stage: TrainingContext, job_name: str, examples: list[Example]) -> None:
    stores = stage.platform.stores
    store, messages = stores[ArtifactKind.REWARD], stores[ArtifactKind.MODEL]
    # By an earlier try. But a whole model may have been trained since this registry was backed up.
    if (left := stage.training().prefix) and not stored_manifest(store, left):
        store.delete(left)
    with stage.editing() as (_, training):
        prefix = training.prefix = new_prefix(training.id)
    for each in (store, messages):
        each.prepare()
    messages.write(stage.examples_prefix(training.id) + EXAMPLES_FILE, examples_file(examples))
    try:
        trained = _run_job(stage, job_name, prefix)
        if stored_manifest(store, prefix) != trained.manifest:
            raise PlatformError("The store does not hold the files that the job reported.")
        with stage.editing() as (_, training):
            if training.prefix != prefix:
                raise Superseded("a later try has taken over")
            training.report = trained.report
            if manifest := trained.manifest:
                training.model = trained.model
                training.files = manifest.model_dump(mode="json")["files"]
    except Superseded:  # the registry has let go of these files, so nobody else would find them
        with suppress(PlatformError):
            store.delete(prefix)
        raise
    if manifest:
        stage.log(f"stored {manifest.bytes / 1e6:,.0f} MB as {prefix}")


def _run_job(stage: TrainingContext, name: str, prefix: str) -> Trained:
    platform, training, token = stage.platform, stage.training(), stage.hub_token()
    settings, messages = platform.settings, platform.stores[ArtifactKind.MODEL]
    assert training.base
    job = TrainRewardJob(
        hub_endpoint=settings.hub_endpoint,
        repo=training.base_repo,
        revision=training.base.revision,
        store=platform.stores[ArtifactKind.REWARD].uri(),
        prefix=prefix,
        examples_store=messages.uri(),
        examples_prefix=stage.examples_prefix(training.id),
        options=settings.reward_training,
        limits=settings.limits,
    )
    heartbeat = partial(stage.request_room, name)

    def on_progress(line: str) -> None:
        if not reported_work(line):  # its log has a download's progress in words
            stage.log(line, echo=False)

    launcher = Launcher(platform.runner, messages, capacity.ARENA, name, heartbeat, on_progress)
    deadline = settings.reward_training.deadline_seconds
    return launcher.run(
        job, Trained, deadline, training.base, {TOKEN_VARIABLE: token} if token else {}
    )
