"""Showing the capacity, and who waits for it."""

from typing import Annotated

import typer

from audition.cli import options
from audition.cli.output import out, say, show_fields, show_json, show_long_table
from audition.schemas.capacity import Capacity
from audition.settings import load_settings

_NOBODYS = "scoring replies, or training"


def capacity(
    limit: Annotated[
        int, typer.Option(min=1, max=1000, help="Show this many of those who wait.")
    ] = 100,
    offset: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Skip this many of them.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Show the room for services and jobs, what holds it, and who waits for it."""
    found = _read(limit, offset)
    if as_json:
        show_json(found.model_dump(mode="json"))
        return
    if found.hold:
        say(found.hold.message, "yellow")
    no_budget = "no limit" if found.swept_at else "unknown until the sweep has run"
    show_fields(
        [
            ("Budget", _amount(found.budget, found.unit) or no_budget),
            ("Kept for jobs", _amount(found.kept_for_jobs)),
            ("In use", _amount(found.used)),
            ("Free for services", _amount(found.free_for_services)),
            ("Waiting", f"{found.waiting:,}, for {_amount(found.wanted)} more"),
        ]
    )
    _show_lists(found)


def _read(limit: int, offset: int) -> Capacity:
    settings = load_settings()
    if settings.url:
        from audition.cli.backends.remote import client_for

        return client_for(settings).capacity(limit=limit, offset=offset)
    from audition.monitoring.capacity_use import capacity_use
    from audition.registry import open_registry

    with open_registry(settings).read() as session:
        return capacity_use(session, limit, offset)


def _show_lists(found: Capacity) -> None:
    holders = [
        (each.use, _amount(each.amount), ", ".join(each.submission_ids) or _NOBODYS)
        for each in found.holders
    ]
    waiters = [
        (
            f"{each.use} {each.position}",
            _amount(each.amount),
            each.submission_id or _NOBODYS,
            each.developer_uid or "",
        )
        for each in found.queue.items
    ]
    for headings, rows in (
        (("Running", "Holds", "For"), holders),
        (("In the queue", "Needs", "For", "Owner"), waiters),
    ):
        if rows:
            out.print()
            show_long_table(headings, rows)
    if found.queue.next_offset:
        say(f"More are waiting. See them with --offset {found.queue.next_offset}.")


def _amount(value: float | None, unit: str | None = None) -> str:
    return "" if value is None else f"{round(value, 2):g} {unit or ''}".strip()
