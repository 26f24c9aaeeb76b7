"""Assembling submissions' records and summaries, in a few queries however many there are."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import JSON, Select, select, type_coerce
from sqlalchemy.orm import Session

from audition.registry import (
    capacity,
    competitions,
    disqualifications,
    duplicates,
    endpoints,
    measurements,
    platform_state,
    progress,
    standings,
    turns,
)
from audition.registry.json_fields import json_field
from audition.registry.pins import provenance
from audition.registry.submissions import endings
from audition.registry.tables import DagRun, Event, StageRun, Submission, among
from audition.schemas.flow import Flow
from audition.schemas.record import Estimate, Record, StageTiming
from audition.schemas.repo import is_folder
from audition.schemas.status import Status
from audition.schemas.summary import Summary
from audition.schemas.variants import variant_settings
from audition.settings.arena import Arena
from audition.system.progress import WorkDone
from audition.system.server_paths import without_paths

_STORED_SPEC = type_coerce(Submission.spec, JSON)
_COMMITS = (
    json_field(Submission.model, "revision").as_string(),
    json_field(Submission.model, "base", "revision").as_string(),
    json_field(Submission.reward, "revision").as_string(),
)


def record_of(session: Session, submission: Submission, rules: Arena) -> Record:
    return records_of(session, [submission], rules)[0]


def records_of(session: Session, submissions: Sequence[Submission], rules: Arena) -> list[Record]:
    lengths = {
        each.id: (each.status, each.spec.generation_params.max_output_tokens)
        for each in submissions
    }
    standing, queued = standings.of(session, lengths, rules), capacity.queue_positions(session)
    scores, (stages, work) = measurements.estimates(session, lengths), _stages(session, submissions)
    if queued.keys() & lengths.keys():
        for id_, waited in progress.in_queues(session).items():
            work[id_].append(waited)
    ended = endings(session, {each.id for each in submissions if each.status is Status.TORNDOWN})
    reachable = endpoints.statuses_of(session, submissions)
    disqualified = disqualifications.reasons_among(session, lengths)
    platform = platform_state.get(session)
    entered, originals = competitions.names(session), duplicates.originals(session, lengths)
    return [
        _record(
            each,
            scores[each.id],
            ended.get(each.id),
            **vars(standing[each.id]),
            queue_position=queued.get(each.id),
            hold=platform_state.hold_on(platform, each, has_begun=bool(stages[each.id])),
            endpoint_status=reachable.get(each.id),
            stages=stages[each.id],
            progress=work[each.id] if each.is_under_way or each.is_being_evaluated else [],
            disqualified=disqualified.get(each.id),
            competition=entered.get(each.competition_id),
            duplicate_of=originals.get(each.id),
        )
        for each in submissions
    ]


def summaries_of(session: Session, query: Select[Any]) -> list[Summary]:
    """Of the submissions that the query selects, in its order."""
    states = Submission.status, Submission.admitted, Submission.eval_status
    columns = Submission.id, *states, _STORED_SPEC, *_COMMITS
    rows = session.execute(query.with_only_columns(*columns)).all()
    scores = measurements.gating(session, [row[0] for row in rows])
    queued, waiting = capacity.queue_positions(session), turns.positions(session)
    return [
        Summary(
            submission_id=id_,
            model_name=spec.get("model_name"),
            status=status,
            admitted=admitted,
            queue_position=queued.get(id_),
            turn_position=waiting.get(id_),
            model_eval_status=eval_status,
            variant_settings=variant_settings(spec, *commits),
            **scores[id_]._asdict(),
        )
        for id_, status, admitted, eval_status, spec, *commits in rows
    ]


def _record(
    submission: Submission, scores: dict[str, Estimate], ending: Event | None, **others: Any
) -> Record:
    values = {topic: score.value for topic, score in scores.items()}
    spec, model = submission.spec, submission.model
    own_folder = spec.model_repo if is_folder(spec.model_repo) else None
    pinned = model, model.base if model else None, submission.reward
    commits = (each.revision if each else None for each in pinned)
    return Record(
        **others,
        submission_id=submission.id,
        kind=submission.kind,
        developer_uid=submission.developer_uid,
        status=submission.status,
        reason=without_paths(_whole_reason(submission, ending), keep=own_folder),
        ended_as=ending.status if ending else None,
        fault=(ending or submission).fault,
        error_code=submission.error_code,
        admitted=submission.admitted,
        attempt=submission.attempt,
        timestamp=submission.created_at.replace(microsecond=0),
        model_repo=spec.language_model,
        endpoint=spec.endpoint,
        blend=spec.blend,
        **vars(provenance(submission)),
        reward_repo=spec.reward_repo,
        model_name=spec.model_name,
        generation_params=spec.generation_params,
        formatter=spec.formatter,
        reward_formatter=spec.reward_formatter,
        variant_settings=variant_settings(spec.model_dump(mode="json"), *commits),
        model_architecture=model.architecture if model else None,
        model_num_parameters=model.distinct_parameters if model else None,
        model_eval_status=submission.eval_status,
        stay_in_character=values.get(measurements.CHARACTER),
        safety_score=values.get(measurements.SAFETY),
        scores=scores,
        engine=submission.engine,
        device=submission.device,
        stress=submission.stress,
        quantization=submission.quantization,
    )


def _whole_reason(submission: Submission, ending: Event | None) -> str:
    """A teardown's own reason would hide why it was rejected, failed or was stopped."""
    if ending is None or ending.reason == submission.reason:
        return submission.reason
    verb = "had failed" if ending.status is Status.FAILED else f"was {ending.status}"
    return f"{submission.reason}. Before that, it {verb} due to {ending.reason}"


def _stages(
    session: Session, submissions: Collection[Submission]
) -> tuple[dict[str, list[StageTiming]], dict[str, list[WorkDone]]]:
    """Of each one's current run of each flow, in the order in which they started.

    Also how far the running ones are.
    """
    attempts = {each.id: each.attempt for each in submissions}
    runs = select(DagRun.id, DagRun.submission_id, DagRun.flow, DagRun.attempt)
    theirs = runs.where(among(DagRun.submission_id, attempts)).order_by(DagRun.id)
    newest: dict[tuple[str, Flow], int] = {
        (id_, flow): run
        for run, id_, flow, attempt in session.execute(theirs)
        if attempts.get(id_) == attempt
    }
    current = {run: key for key, run in newest.items()}
    times = StageRun.started_at, StageRun.ended_at
    states = StageRun.tries, StageRun.error_code, StageRun.progress
    query: Select[*tuple[Any, ...]] = select(StageRun.run, StageRun.name, *times, *states)
    found: dict[str, list[StageTiming]] = defaultdict(list)
    work: dict[str, list[WorkDone]] = defaultdict(list)
    for run, name, start, end, tries, error_code, going in session.execute(
        query.where(among(StageRun.run, current)).order_by(StageRun.started_at, StageRun.run)
    ):
        if run in current:
            id_, flow = current[run]
            seconds = (end - start).total_seconds() if end else None
            work[id_] += progress.work_in(going)
            found[id_].append(
                StageTiming(
                    name=name,
                    flow=flow,
                    start=start,
                    seconds=seconds,
                    attempts=tries,
                    error_code=error_code,
                )
            )
    return found, work
