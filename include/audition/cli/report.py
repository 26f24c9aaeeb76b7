"""Which model to ship, and how sure that is."""

from pathlib import Path
from typing import Annotated

import typer

from audition.cli import options
from audition.cli.output import Exit, out, plain_table, printable, say, show_fields, show_json
from audition.errors import InputError
from audition.report import wording
from audition.report.page import report_html
from audition.schemas.report import Contestant, Entrant, Report, Takeaway
from audition.system.files import write_private

_LINE = 160  # characters of each message

Ids = Annotated[
    list[str] | None,
    typer.Argument(metavar="[ID]...", help="Judge only these. Without any, every contestant."),
]
Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write it as one page, with charts.")
]
RequireBetter = Annotated[
    str | None, typer.Option(metavar="ID", help="Exit 3 unless this is shown to beat the baseline.")
]


def report(
    submissions: Ids = None,
    as_json: options.Json = False,
    html: Html = None,
    require_better: RequireBetter = None,
) -> None:
    """Say whether anything is better than the baseline, how sure that is, and how to ship it."""
    if require_better is not None and not require_better.strip():  # a CI's variable is unset
        raise InputError("--require-better needs a submission's id, and it is empty.")
    found = options.arena().report(submissions or [], require_better)
    if html:
        _write_page(found, html.expanduser().resolve())
    if as_json:
        show_json(found.model_dump(mode="json"))
    else:
        _show(found)
    if require_better and not found.shows_better(require_better):
        say(_why_not(found, require_better), "yellow")
        raise typer.Exit(Exit.REJECTED)


def _write_page(found: Report, file: Path) -> None:
    if file.exists() and not file.is_file():
        raise InputError(f"{file} is not a plain file. Give --html a file's name.")
    write_private(file, report_html(found))  # it quotes people's chats
    say(f"The report is in {file}.")


def _why_not(found: Report, id_: str) -> str:
    if found.baseline and id_ == found.baseline.submission_id:
        return f"{id_} is the baseline, so it cannot beat it."
    each = found.of(id_)
    if each and each.obstacle:
        return f"{id_} must not be shipped: {each.obstacle}."
    result = f" Its result is: {wording.result_text(each)}." if each else ""
    return f"{id_} is not shown to beat the baseline.{result}"


def _show(found: Report) -> None:
    out.print(found.summary, style="bold", soft_wrap=True)
    for note in found.notes:
        out.print(f"\n{printable(note)}", soft_wrap=True)
    if len(found.contestants) > 1:
        table = plain_table("Contestant", "Result", "Battles", "Win rate against the baseline")
        for each in found.contestants:
            cells = f"{each.battles.count:,}", wording.rate_text(each.win_rate)
            table.add_row(each.submission_id, wording.result_text(each), *cells)
        out.print()
        out.print(table)
    for each in found.contestants:
        out.print(f"\n{_named(each)}: {wording.result_text(each)}", style="bold")
        show_fields([*wording.fields_of(each), *_examples(each)])
    if found.baseline:
        out.print(f"\n{_named(found.baseline)}: the baseline", style="bold")
        show_fields(wording.fields_of(found.baseline))
        out.print(f"\n{wording.method_text(found)}", soft_wrap=True)
    if winner := found.of(found.winner or ""):
        out.print(f"\nHow to take {winner.submission_id} away", style="bold")
        if len(winner.takeaway) > 1:
            out.print(wording.BLEND_NOTE, soft_wrap=True)
        for part in winner.takeaway:
            _show_takeaway(part)


def _named(each: Entrant) -> str:
    has_name = each.display_name != each.submission_id
    return each.submission_id + f" ({printable(each.display_name)})" * has_name


def _examples(each: Contestant) -> wording.Fields:
    """One of each, a line for each speaker. The page and the JSON have more."""
    first = {example.won: example for example in reversed(each.examples)}
    fields = []
    for won, example in sorted(first.items(), reverse=True):
        said = {"User": example.message, "It": example.reply, "Baseline": example.baseline_reply}
        lines = (f"{who}: {' '.join(text.split()):.{_LINE}}" for who, text in said.items())
        fields.append(("It won" if won else "It lost", "\n".join(lines)))
    return fields


def _show_takeaway(part: Takeaway) -> None:
    if part.share < 1:
        out.print(f"\n{wording.share_text(part)}", style="bold")
    show_fields(wording.takeaway_fields(part))
    for note in part.notes:
        out.print(printable(note), soft_wrap=True)
    if part.command:
        out.print(
            f"\nThis serves it by itself, with those settings:\n{printable(part.command)}",
            soft_wrap=True,
        )
