"""Variants side by side."""

from typing import Annotated

import typer

from audition.cli import options
from audition.cli.output import out, plain_table, printable, show_fields, show_json, status_text
from audition.schemas.digits import Thresholds, beside
from audition.schemas.record import Estimate
from audition.schemas.views import Comparison, Variant

Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Two or more submissions' ids.")]


def compare(submissions: Ids, as_json: options.Json = False) -> None:
    """Show how submissions differ in settings, M-Eval, safety and latency, torn down or not."""
    backend = options.submissions()
    comparison = backend.compare(submissions)
    if as_json:
        show_json(comparison.model_dump(mode="json"))
        return
    _show_variants(comparison, backend.thresholds())
    _show_settings(comparison)
    out.print("\nM-Eval on the same probes and seeds, with 95% intervals", style="bold")
    for each in comparison.differences:
        out.print(printable(each.summary), soft_wrap=True)
        if each.mean is not None:
            out.print(
                f"  {each.mean:+.2f} ({each.low:+.2f} to {each.high:+.2f}) "
                f"over {each.probes} shared probes of {each.personas} personas"
            )
    for note in (*comparison.notes, *comparison.latency):
        out.print(f"\n{printable(note)}")


def _show_variants(comparison: Comparison, thresholds: Thresholds) -> None:
    table = plain_table("Submission", "Status", "M-Eval", "Safety")
    table.columns[0].no_wrap = True
    for each in comparison.variants:
        character = _estimate(each.stay_in_character, *thresholds["stay_in_character"])
        safety = _estimate(each.safety, *thresholds["safety"])
        table.add_row(_label(each), status_text(each), character, safety)
    out.print(table)
    out.print("\nLatency", style="bold")
    show_fields([(each.submission_id, _latency(each)) for each in comparison.variants])


def _label(variant: Variant) -> str:
    return "\n".join(dict.fromkeys([variant.submission_id, printable(variant.display_name)]))


def _show_settings(comparison: Comparison) -> None:
    if not comparison.settings:
        out.print("\nTheir settings are the same.")
        return
    table = plain_table("Setting", *(each.submission_id for each in comparison.variants))
    for name, values in comparison.settings_as_text().items():
        table.add_row(name, *map(printable, values))
    out.print()
    out.print(table)


def _estimate(score: Estimate | None, *thresholds: float) -> str:
    if score is None:
        return "not measured"
    return f"{beside(score.value, *thresholds)} ({score.low:.2f} to {score.high:.2f})"


def _latency(variant: Variant) -> str:
    if variant.latency is None:
        return "not measured"
    median, p90, source = variant.latency
    return f"median {median:.2f} s, p90 {p90:.2f} s, from {source}"
