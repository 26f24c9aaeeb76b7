"""Commands that only read. They work while the stack is down."""

import time
from typing import Annotated

import typer

from audition.cli import options
from audition.cli.output import (
    number,
    out,
    say,
    show_json,
    show_line,
    show_long_table,
    show_record,
    status_text,
)
from audition.cli.stack import say_what_is_down
from audition.schemas.summary import mixed_safety_warning
from audition.schemas.variants import distinctions


def status(
    submission: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    as_json: options.Json = False,
) -> None:
    """Show one submission's record, or list them all. Says if a part of the stack is down."""
    backend = options.submissions()
    say_what_is_down()
    if submission:
        show_record(backend.record(submission), as_json, backend.thresholds)
        return
    if as_json:
        show_json([record.model_dump(mode="json") for record in backend.records()])
        return
    listed = backend.summaries()
    if not listed:
        say("There are no submissions yet. Start with `audition submit`.")
        return
    thresholds, apart = backend.thresholds(), distinctions(listed)
    rows = [
        (
            each.submission_id,
            status_text(each),
            number(each.stay_in_character, *thresholds["stay_in_character"]),
            number(each.safety_score, *thresholds["safety"]),
            each.model_name or "",
            apart[each.submission_id],
        )
        for each in listed
    ]
    last = "Differs by" if any(apart.values()) else ""
    show_long_table(("Submission", "Status", "M-Eval", "Safety", "Name", last), rows)
    if warning := mixed_safety_warning(listed):
        say(warning, "yellow")


def logs(
    submission: options.Id,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until its verdict.")] = False,
) -> None:
    """Print a submission's log."""
    backend = options.submissions()
    seen = 0
    while True:
        record = backend.record(submission)  # first, so that no line before the verdict is missed
        for line in backend.log(submission, seen):
            show_line(line, out, "%Y-%m-%d %H:%M:%S")
            seen = line.number
        if not (follow and record.awaits_verdict):
            return
        time.sleep(0.5)
