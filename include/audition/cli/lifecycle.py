"""Commands that change a submission, and follow its run to the end."""

import math
import time
from typing import Annotated

import typer

from audition.cli import options
from audition.cli.backends import StartedRun, Submissions
from audition.cli.endpoint_keys import KeyEnv, read_key
from audition.cli.output import Exit, err, out, say, show_json, show_line, show_record
from audition.cli.source import SubmissionSource
from audition.cli.variants import parse_entry, start_all
from audition.errors import PlatformError
from audition.schemas.flow import Flow
from audition.schemas.record import Record
from audition.schemas.status import EvalStatus, Status

POLL_SECONDS = 1.0
_MAX_COMPARED = 10  # what `audition compare` takes at once
_RUNS_PER_POLL = 3  # more are polled less often, to stay within a gateway's rate limit


def submit(
    source: options.Source,
    reward_repo: options.RewardRepo = None,
    base_repo: options.BaseRepo = None,
    name: Annotated[str | None, typer.Option(help="Shown in place of the id.")] = None,
    formatter: options.Formatter = None,
    scheme: options.Scheme = None,
    assignments: options.Set = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="For admins: pin it once it is admitted.")
    ] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Do not follow the run.")] = False,
    send_hub_token: options.SendHubToken = False,
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """Submit a model or a file's list, and follow to the verdict. Starts the stack if need be."""
    given = SubmissionSource(
        source,
        assignments,
        reward_repo=reward_repo,
        base_repo=base_repo,
        model_name=name,
        formatter=formatter,
        scheme=scheme,
        baseline=baseline or None,
    )
    backend = options.submissions(send_hub_token, reason)
    if given.is_list:
        runs = start_all(backend, given)
    else:
        runs = [backend.submit(*parse_entry(backend, given))]
    if not no_wait:
        _follow_logs(backend, runs)
    records = [backend.record(run.submission_id) for run in runs]
    if given.is_list:
        _show_variants(backend, records, as_json)
    else:
        show_record(records[0], as_json, backend.thresholds)
    if not no_wait:
        _exit_by_verdict(*records)


def redeploy(
    submission: options.Id,
    send_hub_token: options.SendHubToken = False,
    key_env: KeyEnv = None,
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """Start a submission again from pending, and follow it to its verdict."""
    backend = options.submissions(send_hub_token, reason)
    run = backend.start(Flow.SUBMISSION, submission, read_key(key_env) if key_env else None)
    _exit_by_verdict(_follow(backend, run, as_json))


def evaluate(
    submission: options.Id, reason: options.Reason = None, as_json: options.Json = False
) -> None:
    """Judge a submission again. A pass lifts a rejection."""
    backend = options.submissions(reason=reason)
    record = _follow(backend, backend.start(Flow.EVALUATION, submission), as_json)
    if record.model_eval_status not in (EvalStatus.SUCCESS, EvalStatus.ERROR):
        raise PlatformError("The evaluation was called off, or overtaken by another.")
    # By the scores, since an inactive submission is measured but keeps its status.
    rules = options.arena().rules()
    character, safety = record.stay_in_character, record.scores.get("safety")
    passes = (
        character is not None
        and character >= rules.character_minimum
        and safety is not None
        and safety.is_safe_enough(rules.safety_minimum, rules.safety_false_alarms)
    )
    if not record.admitted and (record.status is Status.REJECTED or not passes):
        raise typer.Exit(Exit.REJECTED)


def deactivate(
    submission: options.Id, reason: options.Reason = None, as_json: options.Json = False
) -> None:
    """Retire a deployed submission, or cancel a pending one."""
    backend = options.submissions(reason=reason)
    backend.deactivate(submission)
    show_record(backend.record(submission), as_json, backend.thresholds)


def teardown(
    submission: options.Id, reason: options.Reason = None, as_json: options.Json = False
) -> None:
    """Delete a submission's service, and the artifacts that no other uses."""
    backend = options.submissions(reason=reason)
    record = _follow(backend, backend.start(Flow.TEARDOWN, submission), as_json)
    if record.status is not Status.TORNDOWN:
        raise PlatformError(f"{submission} is still {record.status}. Run this again to retry.")


def _follow(backend: Submissions, run: StartedRun, as_json: bool) -> Record:
    _follow_logs(backend, [run])
    record = backend.record(run.submission_id)
    show_record(record, as_json, backend.thresholds)
    return record


def _follow_logs(backend: Submissions, runs: list[StartedRun]) -> None:
    seen = {run: run.logged_before for run in runs}  # of those that have yet to end
    try:
        while seen:
            for run in list(seen):
                running = run.is_running()  # first, so that no line before its end is missed
                whose = f"[{run.submission_id}] " if len(runs) > 1 else ""
                for line in backend.log(run.submission_id, seen[run]):
                    show_line(line.model_copy(update={"entry": whose + line.entry}), err)
                    seen[run] = line.number
                if not running:
                    del seen[run]
            time.sleep(POLL_SECONDS * math.ceil(len(seen) / _RUNS_PER_POLL))
    except (KeyboardInterrupt, PlatformError):
        for run in seen:
            say(f"No longer following. `audition logs {run.submission_id} -f` picks it up again.")
        raise


def _show_variants(backend: Submissions, records: list[Record], as_json: bool) -> None:
    if as_json:
        show_json([record.model_dump(mode="json") for record in records])
    else:
        for record in records:
            show_record(record, as_json, backend.thresholds)
            out.print()
    ids = [record.submission_id for record in records if record.status is not Status.FAILED]
    for start in range(1, len(ids), _MAX_COMPARED - 1):  # the first stands in every command
        group = " ".join([ids[0], *ids[start : start + _MAX_COMPARED - 1]])
        (err if as_json else out).print(f"audition compare {group}", soft_wrap=True)


def _exit_by_verdict(*records: Record) -> None:
    """A failure outranks a rejection, which is at least a verdict."""
    if ends := {record.status for record in records if not record.admitted}:
        raise typer.Exit(Exit.REJECTED if ends == {Status.REJECTED} else Exit.FAILED)
    if any(record.model_eval_status is EvalStatus.ERROR for record in records):
        raise typer.Exit(Exit.FAILED)  # it stays admitted, on its earlier scores
