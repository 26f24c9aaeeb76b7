"""Every command, in the order that help lists them."""

from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from audition.cli import (
    arena,
    audit,
    calibrate,
    calibrate_reward,
    capacity,
    chat,
    cluster,
    compare,
    competition,
    disqualify,
    endpoint_keys,
    erasure,
    flags,
    keys,
    lifecycle,
    models,
    personas,
    recount,
    report,
    reports,
    stack,
    status,
    train_reward,
    trainings,
    webhook,
)

app = typer.Typer(
    help="Run a contest of chat models: from a Hugging Face repo to a judged, live service.",
    epilog="Exit status: 0 good, 1 failed, 2 bad input, 3 rejected by a gate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"audition {version('audition')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


_PANELS: dict[str, Sequence[Callable[..., None]]] = {
    "Submissions": (
        lifecycle.submit,
        status.status,
        status.logs,
        compare.compare,
        chat.chat,
        lifecycle.deactivate,
        lifecycle.redeploy,
        endpoint_keys.replace_key,
        lifecycle.evaluate,
        lifecycle.teardown,
    ),
    "The arena": (
        arena.battle,
        arena.sharing,
        personas.personas,
        arena.leaderboard,
        report.report,
        arena.baseline,
        arena.voters,
        disqualify.disqualify,
        disqualify.reinstate,
        disqualify.disqualifications,
        erasure.erase,
        audit.audit,
        reports.export,
        reports.rate,
        recount.recount,
        reports.metrics,
        capacity.capacity,
        train_reward.train_reward,
    ),
    "The embedded stack": (stack.up, stack.down, erasure.compact),
    "A cluster": (cluster.setup, cluster.doctor, cluster.render),
    "One stage, without Airflow": (models.check, models.quantize, models.serve),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(competition.app, name="competition", rich_help_panel="The arena")
app.add_typer(flags.app, name="flags", rich_help_panel="The arena")
calibrate.app.command()(calibrate_reward.reward)
app.add_typer(calibrate.app, name="calibrate", rich_help_panel="One stage, without Airflow")
app.add_typer(trainings.app, name="trainings", rich_help_panel="The arena")
app.add_typer(keys.app, name="keys", rich_help_panel="The gateway")
app.add_typer(webhook.app, name="webhook", rich_help_panel="The gateway")
