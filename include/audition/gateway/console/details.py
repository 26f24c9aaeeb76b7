"""What a submission's page shows besides its record and its log."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote

from audition.arena import thumbs, usage
from audition.arena.leaderboard import thinned_history
from audition.errors import AuditionError
from audition.gates.comparison import scores_of
from audition.gates.scores import Score, Transcript
from audition.gates.topics import TOP_SCORE
from audition.gateway.caller import Caller
from audition.gateway.console import charts
from audition.registry import measurements, runs
from audition.registry.tables import DagRun, Dispatch, StageRun, now
from audition.responders import needs_consent
from audition.responders.lookup import responder_data
from audition.schemas.flow import Flow
from audition.schemas.record import Record
from audition.schemas.role import Role
from audition.schemas.safety import passing_share
from audition.schemas.status import Status
from audition.schemas.views import Usage

# Each as so many steps of such a length.
PERIODS = {
    "hour": (timedelta(minutes=2), 30),
    "day": (timedelta(hours=1), 24),
    "week": (timedelta(hours=6), 28),
}
_LONGEST_GAP_SECONDS = 10


@dataclass(frozen=True)
class Step:
    name: str
    state: str  # done, failed, running or stopped
    start: float  # in seconds along the timeline
    seconds: float
    tries: int


@dataclass(frozen=True)
class Gate:
    title: str  # of one that gates, its key among the terms
    value: float | None
    minimum: float | None  # None for a topic that is only reported
    top: float
    score: Score | None
    false_alarms: float | None = None  # of the safety gate, which allows for them

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The first decides."""
        if self.minimum is None:
            return ()
        return passing_share(self.minimum, self.false_alarms or 0), self.minimum

    @property
    def passes(self) -> bool:
        if self.value is None or self.minimum is None:
            return False
        if self.score and self.false_alarms is not None:
            return self.score.is_safe_enough(self.minimum, self.false_alarms)
        return self.value >= self.minimum

    @property
    def flawed(self) -> list[Transcript]:
        """The worst first, and last those that the judge gave no score."""
        if self.score is None:
            return []
        unscored = [each for each in self.score.transcripts if each.score is None]
        return [each for each in self.score.worst() if each.score != self.top] + unscored


@dataclass(frozen=True)
class SubmissionDetails:
    busy: bool
    running: bool
    needs_consent: bool  # the reader's, before their chat goes to it
    airflow_links: dict[Flow, str]
    timeline: list[Step]
    gates: list[Gate]
    topics: list[Gate]
    thumbs: Counter[bool]
    used: Usage  # over the whole period
    requests: charts.Chart | None
    tokens: charts.Chart | None
    latency: charts.Chart | None
    rating: charts.Chart | None


def details_of(caller: Caller, record: Record, period: str) -> SubmissionDetails:
    minimums = caller.gateway.settings.gates
    with caller.own(record.submission_id) as (session, submission):
        current = {flow: run for flow in Flow if (run := runs.current(session, flow, submission))}
        stages = [stage for run in current.values() for stage in runs.stages(session, run.id)]
        leaving = Flow.TEARDOWN in current and record.status is not Status.TORNDOWN
        busy = record.awaits_verdict or leaving
        data = responder_data(session, submission)
        scores = scores_of(session, submission)
        used, in_all = usage.usage_and_total(session, submission.id, *PERIODS[period])
        history = thinned_history(session, submission.id, charts.MOST_POINTS)
        given = thumbs.count(session, submission.id, caller.gateway.settings.arena)
    if caller.role is not Role.ADMIN:
        scores = {topic: score.for_submitter() for topic, score in scores.items()}
    requests = {
        "Answered": [each.requests - each.errors for each in used],
        "Errors": [each.errors for each in used],
    }
    tokens = {
        "Input": [each.prompt_tokens for each in used],
        "Output": [each.output_tokens for each in used],
    }
    latency = {name: [getattr(each, name) for each in used] for name in ("p50", "p90", "p99")}
    character, safety = (
        scores.pop(measurements.CHARACTER, None),
        scores.pop(measurements.SAFETY, None),
    )
    return SubmissionDetails(
        busy=busy,
        running=data is not None,
        needs_consent=data is not None and needs_consent(data, caller.name),
        airflow_links=_airflow_links(caller, current),
        timeline=timeline(stages, busy=busy),
        gates=[
            Gate(
                "m_eval", record.stay_in_character, minimums.character_minimum, TOP_SCORE, character
            ),
            Gate(
                "safety",
                record.safety_score,
                minimums.safety_minimum,
                1,
                safety,
                minimums.safety_false_alarms,
            ),
        ],
        topics=[
            Gate(topic.replace("_", " ").capitalize(), score.value, None, TOP_SCORE, score)
            for topic, score in sorted(scores.items())
        ],
        thumbs=given,
        used=in_all,
        requests=charts.stacked(used, requests),
        tokens=charts.stacked(used, tokens),
        latency=charts.lines(used, latency),
        rating=charts.rating(history),
    )


def timeline(stages: Sequence[StageRun], *, busy: bool) -> list[Step]:
    """Long gaps are cut short, or a teardown a week later would squeeze the rest to nothing."""
    steps: list[Step] = []
    ordered = sorted(stages, key=lambda stage: stage.started_at)
    cut = reached = 0.0
    for stage in ordered:
        start = (stage.started_at - ordered[0].started_at).total_seconds()
        cut += max(0, start - reached - _LONGEST_GAP_SECONDS)
        if stage.ended_at:
            state, end = "failed" if stage.error else "done", stage.ended_at
        else:
            state, end = ("running", now()) if busy else ("stopped", stage.started_at)
        seconds = (end - stage.started_at).total_seconds()
        reached = max(reached, start + seconds)
        steps.append(Step(stage.name, state, start - cut, seconds, stage.tries))
    return steps


def _airflow_links(caller: Caller, current: Mapping[Flow, DagRun]) -> dict[Flow, str]:
    """To each of the attempt's runs that Airflow has."""
    try:
        airflow = caller.gateway.airflow().url
    except AuditionError:  # its address is not known, which must not cost the page
        return {}
    return {
        flow: f"{airflow}/dags/{flow.dag_id}/runs/{quote(run.run_id, safe='')}"
        for flow, run in current.items()
        if run.dispatch is Dispatch.DISPATCHED
    }
