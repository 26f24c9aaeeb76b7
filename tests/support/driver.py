"""Takes submissions through the stages in the DAGs' order, without Airflow."""

import itertools
import time
from datetime import timedelta

import boto3
from sqlalchemy import select

from audition.errors import AuditionError, Superseded
from audition.pipeline.intake import open_run
from audition.pipeline.stage import Run, Waiting, perform
from audition.pipeline.stages import STAGES
from audition.pipeline.verdict import conclude
from audition.registry import logs, measurements, submissions, tokens
from audition.registry.records import record_of
from audition.registry.tables import Artifact, DagRun, Event, Reservation, Service, Submission
from audition.schemas.flow import Flow, will_retry
from tests.support.arena import score_of
from tests.support.cluster import keys_in

QUICK = {"best_of": 2, "max_output_tokens": 4, "max_input_tokens": 256}
TO_SERVICE = ("template", "deploy", "wait_ready")
_run_ids = itertools.count()


class Driver:
    def __init__(self, platform):
        self.platform = platform

    def open(self, flow, conf, token=None):
        return open_run(self.platform, flow, f"run-{next(_run_ids)}", conf, lambda _: token)

    def register(self, repo, token=None, **conf):
        return self.open(Flow.SUBMISSION, {"model_repo": repo, **QUICK, **conf}, token)

    def perform(self, run, stage, attempt=1):
        return perform(Run(self.platform, run, STAGES[stage]), attempt)

    def stage(self, run, name):
        """As Airflow runs a task: waiting where it must, and retrying platform faults."""
        attempt, deadline = 1, time.monotonic() + 60
        while True:
            try:
                return self.perform(run, name, attempt) or True
            except Waiting:
                assert time.monotonic() < deadline, f"{name} waits for ever"
                time.sleep(0.05)
            except Superseded:
                return False
            except AuditionError as error:
                if not will_retry(error.fault, attempt):
                    return False
                attempt += 1

    def stages(self, run, *names):
        return all(self.stage(run, name) for name in names)

    def build(self, run):
        return self.stage(run, "preflight") and all(
            [self.stage(run, "quantize"), self.stage(run, "tensorize")]
        )

    def deploy(self, run):
        """Up to `deployed`. Returns the evaluation's run."""
        ready = self.build(run) and self.stages(run, *TO_SERVICE, "stress_check")
        run_id = ready and self.stage(run, "mark_deployed")
        conf = {"submission_id": run.submission_id}
        return open_run(self.platform, Flow.EVALUATION, run_id, conf) if run_id else None

    def finish(self, run):
        if evaluation := self.deploy(run):
            self.score(evaluation)
            self.stages(run, "m_eval_sensor", "safety_sensor")
        return conclude(self.platform, run)

    def score(self, evaluation):
        self.stage(evaluation, "damage")
        self.stage(evaluation, "m_eval")
        self.stage(evaluation, "safety")
        return conclude(self.platform, evaluation)

    def award(self, evaluation, character):
        """A verdict on given scores, for tests that have no use for the judges' seconds."""
        with self.platform.registry.write() as session:
            for topic, value in ((measurements.CHARACTER, character), (measurements.SAFETY, 1)):
                detail = score_of([value]).model_dump(mode="json")
                measurements.add(session, evaluation.id, topic, value, detail)
        self.stages(evaluation, "damage", "m_eval", "safety")
        return conclude(self.platform, evaluation)

    def awarded(self, repo, character):
        return self.award(self.deploy(self.register(repo)), character).submission_id

    def submit(self, repo, token=None, **conf):
        return self.finish(self.register(repo, token, **conf))

    def evaluate(self, id_):
        return self.score(self.open(Flow.EVALUATION, {"submission_id": id_}))

    def redeploy(self, id_, token=None):
        sealed = tokens.seal(self.platform.settings, token)
        with self.platform.registry.write() as session:
            submissions.redeploy(session, submissions.get(session, id_), sealed)
        return self.open(Flow.SUBMISSION, {"submission_id": id_})

    def deactivate(self, id_):
        with self.platform.registry.write() as session:
            submissions.deactivate(session, submissions.get(session, id_), "a test")

    def teardown(self, id_):
        run = self.open(Flow.TEARDOWN, {"submission_id": id_})
        self.stages(run, "delete_service", "delete_artifacts", "mark_torndown")
        return self.record(id_)

    def let_pass(self, seconds):
        """Make all that the registry remembers that much older."""
        moments = (
            Artifact.lease_ends_at,
            DagRun.alive_at,
            Event.at,
            Reservation.lease_ends_at,
            Service.started_at,
            Submission.created_at,
        )
        with self.platform.registry.write() as session:
            for column in moments:
                for row in session.scalars(select(column.class_).where(column.is_not(None))):
                    setattr(row, column.key, getattr(row, column.key) - timedelta(seconds=seconds))

    def record(self, id_):
        with self.platform.registry.read() as session:
            return record_of(session, submissions.get(session, id_), self.platform.settings.arena)

    def log(self, id_):
        with self.platform.registry.read() as session:
            return "\n".join(line.entry for line in logs.read(session, id_))

    def jobs(self, stage):
        return [launch for launch in self.platform.runner.launches if launch.stage == stage]

    def stored_files(self):
        settings = self.platform.settings
        if settings.mode == "cluster":
            return sorted(keys_in(boto3.client("s3"), settings.cluster.model_bucket))
        return [p for p in (self.platform.settings.home / "artifacts").rglob("*") if p.is_file()]
