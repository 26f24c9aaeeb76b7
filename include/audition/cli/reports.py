"""Commands that hand over the arena's data, and the one that rates a file of votes."""

import math
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from audition.cli import options
from audition.cli.output import number, out, plain_table, printable, say, show_json
from audition.errors import InputError
from audition.settings import load_settings


class Export(StrEnum):
    VOTES = "votes"
    PREFERENCES = "preferences"


def export(
    what: Annotated[Export, typer.Argument(metavar="votes|preferences")],
    submission: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="Whose preferences. Unset: the whole arena's."),
    ] = None,
) -> None:
    """Print all votes as CSV, or preferences as JSON Lines."""
    if what is Export.PREFERENCES:
        sys.stdout.writelines(options.arena().export_preferences(submission))
        return
    if submission is not None:
        raise InputError("Use `audition export votes` or `audition export preferences [ID]`.")
    backend = options.arena()
    sys.stdout.writelines(backend.export_votes())
    if (rules := backend.rules()).baseline:
        anchor = f"{rules.baseline}={rules.baseline_rating:g}"
        say(f"`audition rate FILE --anchor {anchor}` gives the leaderboard's ratings.", "dim")


def rate(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="CSV, JSON or JSON Lines with left, right and winner, or an export of "
            "Chatbot Arena, compar:IA or Open WebUI.",
        ),
    ],
    anchor: Annotated[
        str | None,
        typer.Option(metavar="NAME=RATING", help="Holds one model there. Unset: the mean is 1114."),
    ] = None,
    prior: Annotated[
        float | None, typer.Option(help="In battles' worth; 0 turns it off. Unset: arena.prior.")
    ] = None,
    style: Annotated[
        bool,
        typer.Option(
            "--style",
            help="Take length and markdown out. It reads left_reply and right_reply, "
            "or an export's replies.",
        ),
    ] = False,
    cluster_by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Widen intervals for votes that go together, as one voter's do. "
            "`voter` finds an export's own column.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Rate the models in a file of votes, as the leaderboard does."""
    from audition.arena.ratings import fit, fit_with_style
    from audition.arena.vote_file import read_votes
    from audition.arena.vote_formats import identity

    rules = load_settings().arena
    if prior is not None and not 0 <= prior <= 1e6:
        raise InputError(f"--prior should be from 0 to a million, not {prior:g}.")
    name, level = (None, rules.baseline_rating) if anchor is None else _parse_anchor(anchor)
    votes = read_votes(file, lambda note: say(note, "yellow"), style=style, cluster_by=cluster_by)
    if name is not None:
        name = {identity(each): each for each in votes.names}.get(identity(name), name)
    prior = rules.prior if prior is None else prior
    if style:
        ratings, effects = fit_with_style(votes, prior, level, name)
        listed = ", ".join(f"{feature} {effect:+.3f}" for feature, effect in effects.items())
        say(f"Taken out, in log odds for a standard deviation of each: {listed}.", "dim")
    else:
        ratings = fit(votes, prior, level, name)
    if apart := [each.name for each in ratings if each.group]:
        say(
            f"No battles link these {len(apart)} models to the rest, so their ratings compare only "
            f"within their own group: {', '.join(apart):.400}",
            "yellow",
        )
    if as_json:
        fields = "name", "rating", "low", "high", "battles"
        show_json([{field: getattr(each, field) for field in fields} for each in ratings])
        return
    table = plain_table("Model", "Rating", "95% interval", "Battles")
    for each in ratings:
        interval = f"{each.low:.0f} to {each.high:.0f}"
        table.add_row(printable(each.name), f"{each.rating:.1f}", interval, str(each.battles))
    out.print(table)


def _parse_anchor(anchor: str) -> tuple[str, float]:
    name, _, rating = anchor.rpartition("=")
    try:
        if name and math.isfinite(float(rating)):
            return name, float(rating)
    except ValueError:
        pass
    raise InputError(f"--anchor should look like NAME=1114, not {anchor!r:.80}.")


def metrics(
    submission: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    as_json: options.Json = False,
) -> None:
    """Show a submission's usage by the hour for a day, or all the metrics for Prometheus."""
    if as_json and submission is None:
        raise InputError("--json needs an ID. Without one, the format is Prometheus's.")
    if submission is None:
        sys.stdout.writelines(options.arena().exposition())
        return
    hours = options.arena().usage(submission)
    if as_json:
        show_json([hour.model_dump(mode="json") for hour in hours])
        return
    table = plain_table(
        "Hour", "Requests", "Errors", "Tokens in", "Tokens out", "p50 s", "p90 s", "p99 s"
    )
    # An endpoint's own columns are shown only where they have something.
    extras = {"Refused": "refusals", "Cost": "cost", "Per reply": "cost_per_reply"}
    extras = {name: f for name, f in extras.items() if any(getattr(hour, f) for hour in hours)}
    for name in extras:
        table.add_column(name, overflow="fold")
    for hour in hours:
        if hour.requests:
            counts = hour.requests, hour.errors, hour.prompt_tokens, hour.output_tokens
            seconds = map(number, (hour.p50, hour.p90, hour.p99))
            more = (f"{getattr(hour, field) or 0:.4g}" for field in extras.values())
            table.add_row(
                f"{hour.start.astimezone():%Y-%m-%d %H:%M}", *map(str, counts), *seconds, *more
            )
    if table.rows:
        out.print(table)
    else:
        say(f"{submission} has had no requests in the last day.")
