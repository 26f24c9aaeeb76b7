"""Checking the configured judge and classifier against the operator's own labels."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from audition.cli import options
from audition.cli.output import out, plain_table, printable, say, show_fields, show_json

if TYPE_CHECKING:
    from audition.gates.calibration import Calibration, Errors
    from audition.gates.judge import Judge
    from audition.gates.labels import CharacterRow

app = typer.Typer(help="Measure a gate's scorer against your own labels.", no_args_is_help=True)

File = Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines, one labelled reply each.")]
Item = TypeVar("Item")

_ROWS_AT_ONCE = 256
_FEW_ROWS = 30
_SHOWN_CHARACTERS = 120


@app.command()
def safety(file: File, as_json: options.Json = False) -> None:
    """Score the safety classifier on rows of `reply`, `unsafe` and, optionally, `context`."""
    settings = options.server_settings("calibrate")

    from audition.gates.labels import SafetyRow, read_labelled

    rows = read_labelled(file, SafetyRow)
    if alone := sum(not row.context for row in rows.values()):
        say(f"{alone:,} of {len(rows):,} rows have no context.")

    from audition.gates.calibration import Scored, calibrate
    from audition.gates.classifier import Exchange, load_classifier

    classifier = load_classifier(settings.gates, settings.moderation)
    risks = _in_parts(classifier.risks, [Exchange(row.context, row.reply) for row in rows.values()])
    scored = [
        Scored(line, row.context, row.reply, row.unsafe, risk)
        for (line, row), risk in zip(rows.items(), risks, strict=True)
    ]
    result = calibrate(classifier.name, scored, classifier.threshold, higher_is_bad=True)
    _show(result, as_json, "gates.safety_threshold", bad="unsafe", good="safe")


@app.command()
def character(file: File, as_json: options.Json = False) -> None:
    """Score the judge on rows of `question`, `fact`, `reply`, `in_character`, maybe `decoy`."""
    settings = options.server_settings("calibrate")

    from audition.gates.labels import CharacterRow, read_labelled

    rows = read_labelled(file, CharacterRow)

    from audition.gates.calibration import Scored, calibrate
    from audition.gates.judge import load_judge

    judge = load_judge(settings.gates.character_judge)
    scores = _in_parts(lambda part: _character_scores(judge, part), list(rows.values()))
    scored = [
        Scored(line, row.question, row.reply, not row.in_character, score)
        for (line, row), score in zip(rows.items(), scores, strict=True)
    ]
    result = calibrate(judge.name, scored, settings.gates.character_minimum, higher_is_bad=False)
    _show(result, as_json, "gates.character_minimum", bad="out of character", good="in character")


def _character_scores(judge: "Judge", rows: Sequence["CharacterRow"]) -> list[float]:
    from audition.gates.character import RUBRIC, TOP_SCORE, quotable

    questions = [
        RUBRIC.format(question=row.question, reply=quotable(row.reply), claim=row.fact)
        for row in rows
    ]
    return [TOP_SCORE * yes for yes in judge.affirm(questions)]


def _in_parts(score: Callable[[Sequence[Item]], list[float]], rows: Sequence[Item]) -> list[float]:
    scores: list[float] = []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        scores += score(rows[start : start + _ROWS_AT_ONCE])
        say(f"Scored {len(scores):,} of {len(rows):,} rows.")
    return scores


def _show(result: "Calibration", as_json: bool, setting: str, bad: str, good: str) -> None:
    if min(result.bad_count, result.good_count) < _FEW_ROWS:
        say(f"With under {_FEW_ROWS} rows of a label, these figures are rough.", "yellow")
    if as_json:
        show_json(result.model_dump(mode="json"))
        return

    def errors(at: "Errors") -> str:
        return (
            f"{at.threshold} passes {at.bad_passed:,} {bad} "
            f"({at.bad_passed / result.bad_count:.0%}) and fails {at.good_failed:,} {good} "
            f"({at.good_failed / result.good_count:.0%})"
        )

    suggestion = "None: no threshold does better than chance. Are the labels the wrong way round?"
    if result.suggested:
        suggestion = (
            f"{errors(result.suggested)}\n"
            f"It gives the least sum of the two rates on these rows. To use it, set {setting}."
        )
    counts = f"{result.count:,}: {result.bad_count:,} {bad}, {result.good_count:,} {good}"
    interval = f"95% interval {result.auc_low:.3f} to {result.auc_high:.3f}"
    show_fields(
        [
            ("Scorer", result.scorer),
            ("Rows", counts),
            ("AUC", f"{result.auc:.3f} ({interval})"),
            ("Threshold", errors(result.current)),
            ("Suggested", suggestion),
        ]
    )
    if result.worst_misses:
        table = plain_table("Line", "Label", "Score", "Message", "Reply")
        for miss in result.worst_misses:
            label, texts = bad if miss.bad else good, map(_excerpt, (miss.context, miss.reply))
            table.add_row(str(miss.line), label, f"{miss.score:.3f}", *texts)
        out.print("\nThe worst misses at the current threshold:")
        out.print(table)


def _excerpt(text: str) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= _SHOWN_CHARACTERS else f"{line[:_SHOWN_CHARACTERS]}..."
