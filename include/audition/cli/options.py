"""Arguments that several commands share, and the choice of what they act on."""

from typing import Annotated

import typer

from audition.cli.backends import ArenaBackend, Submissions, TrainingsBackend
from audition.errors import InputError
from audition.schemas.audit import REASON_HELP, checked_reason
from audition.schemas.formatter import PRESETS
from audition.schemas.person import SEARCH_HELP
from audition.settings import Settings, load_settings

Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A model or an adapter, as a Hub repo (also repo@revision, or its URL) or a folder. "
        "Or a submission file.",
    ),
]
Id = Annotated[str, typer.Argument(metavar="ID", help="A submission's id.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
# Checked at once, so that one that is too long starts no stack and asks no question.
Reason = Annotated[
    str | None, typer.Option("--reason", metavar="TEXT", help=REASON_HELP, callback=checked_reason)
]
Search = Annotated[str, typer.Option("--search", metavar="TEXT", help=SEARCH_HELP)]
User = Annotated[
    str | None,
    typer.Option("--user", metavar="NAME", help="With a backend key: which of its users you are."),
]
RewardRepo = Annotated[
    str | None,
    typer.Option(
        "--reward-repo", help="The classifier that picks among the samples, trained:ID, or none."
    ),
]
Formatter = Annotated[
    str | None,
    typer.Option("--formatter", help=f"{', '.join(PRESETS)}, or auto for the model's own."),
]
BaseRepo = Annotated[
    str | None,
    typer.Option(
        "--base-repo", help="For an adapter: the base, in place of the one that it names."
    ),
]
Scheme = Annotated[
    str | None,
    typer.Option("--scheme", help="w8a16 (default), fp8, w4a16, or none to keep it as is."),
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A generation parameter. May be repeated."),
]
SendHubToken = Annotated[
    bool,
    typer.Option(
        "--send-hub-token", help="Send your Hub login to the gateway, if a repo is not public."
    ),
]


def submissions(send_hub_token: bool = False, reason: str | None = None) -> Submissions:
    settings = load_settings()
    if settings.url:
        from audition.cli.backends.remote import RemoteSubmissions

        return RemoteSubmissions(settings, send_hub_token, reason)
    from audition.cli.backends.local import LocalSubmissions

    return LocalSubmissions(settings, reason)


def arena(reason: str | None = None) -> ArenaBackend:
    settings = load_settings()
    if settings.url:
        from audition.cli.backends.remote import RemoteArena

        return RemoteArena(settings, reason)
    from audition.cli.backends.local_arena import LocalArena

    return LocalArena(settings, reason)


def trainings() -> TrainingsBackend:
    settings = load_settings()
    if settings.url:
        from audition.cli.backends.remote import client_for

        return client_for(settings)
    from audition.cli.backends.local_trainings import LocalTrainings

    return LocalTrainings(settings)


def server_settings(command: str) -> Settings:
    """For a command that no gateway offers, and that must not act on this machine by mistake."""
    settings = load_settings()
    if settings.url:
        raise InputError(
            f"`audition {command}` works only on the server itself, and this is a client of "
            f"{settings.url}. Run it there, or unset AUDITION_URL and the setting `url`."
        )
    return settings
