"""The arena's commands. All but `battle` work while the stack is down."""

from typing import Annotated, Literal

import typer

from audition.cli import options
from audition.cli.backends import Voting
from audition.cli.chat import Conversation, PersonaName, lines
from audition.cli.output import (
    number,
    out,
    plain_table,
    printable,
    rating_text,
    say,
    show_json,
    show_long_table,
)
from audition.cli.questions import ask_yes_or_no, has_terminal
from audition.errors import InputError, PlatformError
from audition.inputs.spelling import folded
from audition.schemas.standing import Winner
from audition.schemas.views import Row, Suspicion

_VOTES = {spelling: winner for winner in Winner for spelling in (winner.value, winner.value[0])}

Voter = Annotated[str | None, typer.Option(help="Who votes. Unset: your login name.")]


def battle(
    persona: PersonaName = None,
    only: Annotated[
        str | None,
        typer.Option("--message", metavar="TEXT", help="Send only this, and end after the vote."),
    ] = None,
    voter: Voter = None,
    user: options.User = None,
    share: Annotated[
        bool | None,
        typer.Option(
            "--share/--no-share",
            help="Whether the models' owners may read this chat. Unset: you are asked, once.",
        ),
    ] = None,
) -> None:
    """Chat with two unnamed models at once, and vote on each pair of replies. End with Ctrl-D."""
    conversation, voting = Conversation(persona), options.arena().voting_as(voter, user)
    voting.require_pair()
    share = _agrees_to_share(voting) if share is None else share
    conversation.begin()
    failed = False
    if only:
        out.print(f"You: {printable(only)}", soft_wrap=True)
    for message in [only] if only else lines("You: "):
        try:
            blind = voting.battle(conversation.request(message), share=share)
        except PlatformError as error:
            say(str(error), "yellow")
            failed = True
            continue
        failed = False
        out.print(f"Left:  {printable(blind.left.text)}", soft_wrap=True)
        out.print(f"Right: {printable(blind.right.text)}", soft_wrap=True)
        if (winner := _read_vote()) is None:
            return
        outcome = voting.vote(blind.battle_id, winner)
        out.print(f"Left was {outcome.left}, and right was {outcome.right}.", soft_wrap=True)
        if not outcome.counted:
            say("This vote does not count, as you are excluded.", "yellow")
        conversation.add(message, (blind.right if winner is Winner.RIGHT else blind.left).text)
    if failed:
        raise typer.Exit(1)


def _agrees_to_share(voting: Voting) -> bool:
    if not has_terminal():
        return False
    answer = voting.sharing()
    if answer is None:
        answer = ask_yes_or_no(
            "May a model's owner read your chats with it? That helps them improve it. They see "
            "what you type, but not the name that you vote under. Some models then answer from "
            "their owners' own servers. Your votes count either way. `audition sharing` changes "
            "your answer."
        )
        if answer is not None:
            voting.set_sharing(answer)
    return bool(answer)


def sharing(
    answer: Annotated[
        Literal["yes", "no"] | None,
        typer.Argument(metavar="[yes|no]", help="`no` also takes back what you have shared."),
    ] = None,
    voter: Voter = None,
    user: options.User = None,
    as_json: options.Json = False,
) -> None:
    """Show or change whether models' owners may read your chats, without your name."""
    voting = options.arena().voting_as(voter, user)
    if answer:
        voting.set_sharing(answer == "yes")
    share = voting.sharing()
    if as_json:
        show_json({"share": share})
    elif share:
        out.print("Your chats at a terminal and in the console are shared, without your name.")
    else:
        out.print("Your chats are not shared." + (" You have not been asked." * (share is None)))


def _read_vote() -> Winner | None:
    for line in lines("Left, right or tie? "):
        if winner := _VOTES.get(line.lower()):
            return winner
        say("Answer left, right or tie, or just l, r or t.")
    return None


def leaderboard(as_json: options.Json = False) -> None:
    """Show every model that has been admitted, with its rating and its rank."""
    backend = options.arena()
    rows = backend.leaderboard()
    if warning := backend.rules().baseline_warning:
        say(warning, "yellow")
    if as_json:
        show_json([row.model_dump(mode="json") for row in rows])
    elif not rows:
        say("No model has been admitted yet. Start with `audition submit`.")
    else:
        headings = "Rank", "Submission", "Rating", "Without style", "Battles", "Won", "Propriety"
        show_long_table((*headings, "Notes"), map(_cells, rows))


def _cells(row: Row) -> tuple[str, ...]:
    notes = (
        row.display_name != row.submission_id and row.display_name,
        row.kind != "model" and row.kind,
        row.is_baseline and "baseline",
        row.status if row.status != "deployed" else not row.admitted and "being judged",
        row.turn_position and f"place {row.turn_position} in line for its turn",
        row.provisional and "provisional",
        row.celo_rating is not None and not row.anchored and "not linked to the baseline",
        not row.meets_propriety_minimum and "below the propriety minimum",
        row.propriety_outdated and "propriety by an earlier classifier",
        row.ineligible_reason,
    )
    return (
        f"{row.overall_rank or ''}" + (row.rank_range and f" ({row.rank_range})"),
        row.submission_id,
        rating_text(row),
        "" if row.style_rating is None else f"{row.style_rating:.0f}",
        str(row.num_battles),
        "" if row.win_ratio is None else f"{row.win_ratio:.0%}",
        number(row.propriety_score),
        ", ".join(note for note in notes if note),
    )


def baseline(
    submission: Annotated[str | None, typer.Argument(metavar="[ID]", help="Pins it.")] = None,
    unpin: Annotated[
        bool,
        typer.Option("--unpin", help="Go back to the first admitted, or in a competition to none."),
    ] = False,
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """Show the model that all others are rated and retired against, or pin another."""
    if unpin and submission is not None:
        raise InputError("Give an ID to pin, or --unpin, and not both.")
    backend = options.arena(reason)
    if unpin:
        backend.unpin_baseline()
    elif submission is not None:
        backend.pin_baseline(submission)
    rules = backend.rules()
    if rules.baseline_warning:
        say(rules.baseline_warning, "yellow")
    if as_json:
        show_json({"submission_id": rules.baseline})
    elif rules.baseline:
        out.print(rules.baseline)
    else:
        say(
            "There is no baseline yet. Submit one with --baseline. Outside a competition, the "
            "first admitted will otherwise be it."
        )


def voters(
    exclude: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Stop counting their votes and thumbs, past and future. An end user goes by their "
            "id, and a backend's name stands for all of its users.",
        ),
    ] = None,
    include: Annotated[str | None, typer.Option(metavar="NAME", help="Undo that.")] = None,
    flagged: Annotated[
        bool, typer.Option("--flagged", help="Only those who seem to rig for or against a model.")
    ] = False,
    search: options.Search = "",
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show only this end user, with their id.")
    ] = None,
    backend: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose --user it is. Unset: your key's.")
    ] = None,
    reason: options.Reason = None,
    as_json: options.Json = False,
) -> None:
    """List the voters, with those flagged for rigging first, or exclude one."""
    if exclude is not None and include is not None and folded(exclude) == folded(include):
        raise InputError("--exclude and --include name the same voter.")
    changes = ((exclude, True), (include, False))
    excluded = {name: change for name, change in changes if name is not None}
    if user is None:
        if backend is not None:
            raise InputError("--backend says whose --user it is. Give that too.")
        found = options.arena(reason).voters(excluded, flagged=flagged, search=search)
    elif excluded or flagged or search:
        raise InputError("--user only looks a user up. Give --exclude the id that it shows.")
    else:
        found = [options.arena().find_user(user, backend)]
    if as_json:
        show_json([voter.model_dump() for voter in found])
        return
    table = plain_table("Voter", "Votes", "")
    table.columns[0].min_width = 37 if any(voter.backend for voter in found) else None  # an id
    for voter in found:
        notes = (
            voter.backend and f"user of {voter.backend}",
            "excluded" if voter.excluded else _flag_text(voter.flag),
        )
        table.add_row(voter.name, str(voter.votes), ", ".join(filter(None, notes)))
    out.print(table)


def _flag_text(flag: Suspicion | None) -> str:
    if flag is None:
        return ""
    return (
        f"flagged: {'favours' if flag.favours else 'opposes'} {flag.submission_id}, which scores "
        f"{flag.score:.0%} in {flag.votes} of their votes, where others give {flag.expected:.0%}"
    )
