"""A stage's way to its submission, which checks at each step that its run still has a say."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from audition.errors import Superseded
from audition.jobs.detached import DetachedJob
from audition.lifecycle.platform import Platform
from audition.registry import blends, endpoints, logs, progress, runs, submissions
from audition.registry.tables import DagRun, Submission, now
from audition.responders.meter import reported_charge
from audition.stages.shared.task import Try
from audition.system.progress import WorkDone, reported_work


@dataclass(frozen=True)
class StageContext:
    platform: Platform
    run: DagRun
    name: str
    applies: Callable[[Submission], bool]
    this_try: Try
    # The job that the stage left running, until it has come from the top to that job again.
    resuming: list[DetachedJob] = field(default_factory=list)

    @property
    def holder(self) -> str:
        return runs.holder(self.run, self.name)

    def submission(self) -> Submission:
        with self.platform.registry.read() as session:
            return self._checked(session)

    @contextmanager
    def editing(self) -> Iterator[tuple[Session, Submission]]:
        with self.platform.registry.write() as session:
            submission = self._checked(session)
            session.get_one(DagRun, self.run.id).alive_at = now()
            yield session, submission

    def log(self, entry: str, level: str = "INFO", *, echo: bool = True) -> None:
        """To the submission's log, and with `echo` to the task's."""
        if self.resuming:  # it said this before it started the job
            return
        with self.platform.registry.write() as session:
            logs.append(session, self.run.submission_id, f"{self.name}: {entry}", level, echo=echo)

    def note_work(self, work: WorkDone) -> None:
        with self.platform.registry.write() as session:
            progress.note(session, self.run.id, self.name, work)

    def note_job_line(self, line: str) -> None:
        """Its progress, or what it spends on an endpoint. All its output is in the task's log."""
        if charge := reported_charge(line):
            with self.platform.registry.write() as session:
                # Any job's output can quote a submitter's text.
                asked = blends.answering(session, submissions.get(session, self.run.submission_id))
                if any(each.id == charge[0] and each.spec.endpoint for each in asked):
                    endpoints.charge(session, *charge)
        elif work := reported_work(line):
            self.note_work(work)
        else:
            self.log(line, echo=False)

    def _checked(self, session: Session) -> Submission:
        submission = submissions.get(session, self.run.submission_id)
        if not runs.is_current(session, self.run, submission):
            raise Superseded(f"a later run has taken over {submission.id}")
        if not self.applies(submission):
            status = runs.ADMITTED if submission.admitted else submission.status
            raise Superseded(f"{submission.id} is now {status}")
        return submission
