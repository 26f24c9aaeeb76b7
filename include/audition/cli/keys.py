"""The keys that open the gateway. On the server, these commands work while the stack is down."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from audition.cli import options
from audition.cli.key_output import STANDARD_STREAM, hand_over
from audition.cli.output import say, show_json, show_long_table
from audition.inputs.lists import MAX_LIST_BYTES
from audition.inputs.tables import read_data
from audition.schemas.key_list import parse_people, powerful_role_warnings
from audition.schemas.keys import EXPIRY_HELP, LINK_EXPIRY, IssuedKey, KeyInfo, KeyRequest
from audition.schemas.mail_merge import in_utc
from audition.schemas.role import Role
from audition.settings import Settings, load_settings

if TYPE_CHECKING:
    from audition.client.api import Client
    from audition.registry.key_admin import KeyAdmin

app = typer.Typer(help="Create, list and revoke the gateway's keys.", no_args_is_help=True)

Names = Annotated[
    list[str], typer.Argument(metavar="NAME...", help="A key's holder, who owns what it submits.")
]
KeyRole = Annotated[Role, typer.Option(help="A backend chats and votes for its own users.")]
Expires = Annotated[str | None, typer.Option(metavar="WHEN", help=EXPIRY_HELP)]
Links = Annotated[
    bool, typer.Option("--links", "--link", help="Also make a sign-in link for each key.")
]
LinkExpires = Annotated[
    str | None,
    typer.Option(metavar="WHEN", help=f"Make links that expire then. Unset: {LINK_EXPIRY}."),
]
Force = Annotated[
    bool, typer.Option("--force", help="At a gateway: even if no admin is left, now or later.")
]
Csv = Annotated[
    Path | None,
    typer.Option("--csv", metavar="FILE", help="Write them to a new file for a mail merge, or -."),
]


def _backend() -> "Client | KeyAdmin":
    settings = load_settings()
    if settings.url:
        from audition.cli.backends.remote import client_for

        return client_for(settings)
    from audition.registry import audit, open_registry
    from audition.registry.key_admin import KeyAdmin

    url = settings.gateway.url or _embedded_gateway_url(settings)
    return KeyAdmin(open_registry(settings), audit.cli_actor(), url, on_the_server=True)


def _embedded_gateway_url(settings: Settings) -> str | None:
    from audition.stack.state import State, UnreadableState

    if settings.mode != "embedded":
        return None
    try:
        state = State.load(settings.home)
    except UnreadableState:  # a key must be revocable whatever else is broken
        return None
    return state.public_url or (state.gateway_url if state.gateway_port else None)


@app.command()
def create(
    names: Names,
    role: KeyRole = Role.DEVELOPER,
    expires: Expires = None,
    links: Links = False,
    link_expires: LinkExpires = None,
    csv_file: Csv = None,
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """Create a key for each name, and print it this once."""
    issue = partial(
        _backend().create_keys,
        [KeyRequest(name=name, role=role, expires=expires) for name in names],
        links=links or link_expires is not None,
        link_expires=link_expires or LINK_EXPIRY,
        reason=reason,
    )
    _say_created(hand_over(issue, csv_file, as_json, single=len(names) == 1))


@app.command("import")
def import_keys(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A name on each line, or a CSV with the columns name, role and expires. Or -.",
        ),
    ],
    role: KeyRole = Role.DEVELOPER,
    expires: Expires = None,
    name_column: Annotated[
        str | None, typer.Option(metavar="HEADING", help="The column that holds the names.")
    ] = None,
    skip_existing: Annotated[
        bool, typer.Option("--skip-existing", help="Leave out whoever has or had a key.")
    ] = False,
    links: Links = False,
    link_expires: LinkExpires = None,
    csv_file: Csv = None,
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """Create a key for everyone in a file, or for nobody if a row is wrong."""
    source = Path("/dev/stdin") if file == STANDARD_STREAM else file
    data = read_data(source, "names", MAX_LIST_BYTES)
    people = parse_people(data, str(source), role, expires, name_column, say)
    issue = partial(
        _backend().create_keys,
        [each.request for each in people],
        links=links or link_expires is not None,
        link_expires=link_expires or LINK_EXPIRY,
        skip_existing=skip_existing,
        reason=reason,
    )
    other_cells = {each.request.name: each.other_cells for each in people}
    issued = hand_over(issue, csv_file, as_json, single=False, other_cells=other_cells)
    _say_created(issued)
    if skipped := len(people) - len(issued):
        say(f"Left out {skipped:,} who have or had a key.")
    for warning in powerful_role_warnings(issued, role):
        say(warning, "yellow")


def _say_created(issued: Sequence[IssuedKey]) -> None:
    if len(issued) == 1:
        (one,) = issued
        until = f", until {in_utc(one.expires_at)}" if one.expires_at else ""
        say(
            f"Created the {one.role} key of {one.name}{until}. "
            "Keep it now: it cannot be shown again."
        )
    elif issued:
        counts = Counter(each.role for each in issued)
        roles = ", ".join(f"{count:,} {role}" for role, count in counts.items())
        say(f"Created {len(issued):,} keys: {roles}. Keep them now: they cannot be shown again.")


@app.command()
def link(
    names: Names,
    expires: Annotated[str, typer.Option(metavar="WHEN", help="When the link does.")] = LINK_EXPIRY,
    csv_file: Csv = None,
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """Make a new link that signs in to the console once. Their earlier links stop working."""
    issue = partial(_backend().create_links, names, expires=expires, reason=reason)
    first, *others = hand_over(issue, csv_file, as_json, single=len(names) == 1)
    if first.link_expires_at and not others:
        say(f"It signs in once as {first.name}, until {in_utc(first.link_expires_at)}.")


@app.command("list")
def list_keys(search: options.Search = "", as_json: options.Json = False) -> None:
    """List every key, revoked ones too. The keys themselves are not stored."""
    found = _backend().list_keys(search=search)
    if as_json:
        _show_json(found)
    elif not found:
        none = "There are no keys yet. Start with `audition keys create NAME`."
        say("No key has such a name." if search else none)
    else:
        show_long_table(("Name", "Role", "Created", "Revoked", "Expires"), map(_row, found))


def _row(key: KeyInfo) -> list[str]:
    times = (key.created_at, key.revoked_at, key.expires_at)
    return [
        key.name,
        key.role,
        *(f"{at.astimezone():%Y-%m-%d %H:%M}" if at else "" for at in times),
    ]


def _show_json(keys: Sequence[KeyInfo]) -> None:
    times = ("created_at", "expires_at", "revoked_at")  # with +00:00, where pydantic writes Z
    show_json(
        [
            key.model_dump()
            | {each: (at := getattr(key, each)) and at.isoformat() for each in times}
            for key in keys
        ]
    )


@app.command()
def expiry(
    names: Names,
    expires: Annotated[str, typer.Option(metavar="WHEN", help=EXPIRY_HELP)],
    force: Force = False,
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """Change when a key expires. One that has expired works again."""
    changed = _backend().set_key_expiry(names, expires, force=force, reason=reason)
    for key in changed:
        when = f"expires at {in_utc(key.expires_at)}" if key.expires_at else "never expires"
        say(f"The key of {key.name} {when}.")
    if as_json:
        _show_json(changed)


@app.command()
def revoke(
    names: Names,
    force: Force = False,
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """End a key, its links and its sessions. A new key of that name takes over all it had."""
    revoked = _backend().revoke_keys(names, force=force, reason=reason)
    say("\n".join(f"Revoked the key of {key.name}" for key in revoked))
    if as_json:
        _show_json(revoked)
