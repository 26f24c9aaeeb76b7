"""The leaderboard's page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from audition.arena.leaderboard_cache import place_of
from audition.arena.ranks import ranks_of
from audition.gateway import chats, submitting
from audition.gateway.console.charts import Scale
from audition.gateway.console.contest.competitions import deadlines
from audition.gateway.console.pages import render
from audition.gateway.console.sessions import Voter
from audition.gateway.console.terms import TERMS
from audition.gateway.refusals import Refusal
from audition.gateway.routes.paging import Offset
from audition.registry import competitions, entries
from audition.registry.tables import now
from audition.schemas.contestant import battles_needed
from audition.schemas.views import Page, Row

router = APIRouter()

_ROWS = 100
_ENDS = "rating", "low", "high"


@dataclass(frozen=True)
class Column:
    title: str
    value: Callable[[Row], Any]
    first_order: Literal["asc", "desc"] = "desc"


COLUMNS = {
    "rank": Column("Rank", lambda row: row.overall_rank, "asc"),
    "model": Column("Model", lambda row: row.display_name.casefold(), "asc"),
    "rating": Column("Rating", lambda row: row.celo_rating),
    "style": Column("Without style", lambda row: row.style_rating),
    "battles": Column("Battles", lambda row: row.num_battles),
    "wins": Column("Wins", lambda row: row.win_ratio),
    "propriety": Column(TERMS["propriety"].label, lambda row: row.propriety_score),
    "status": Column("Status", lambda row: row.status, "asc"),
}


@router.get("")
def leaderboard(
    request: Request,
    caller: Voter,
    sort: str = "rank",
    order: Literal["asc", "desc"] | None = None,
    style: Literal["with", "without"] = "with",
    offset: Offset = 0,
) -> Response:
    if sort not in COLUMNS:
        raise Refusal(400, f"Sort by one of {', '.join(COLUMNS)}.")
    order = order or COLUMNS[sort].first_order
    rows = chats.leaderboard(caller)
    if style == "without":
        rows = _without_style(rows)
    rows = _sorted(rows, COLUMNS[sort], descending=order == "desc")
    page = Page[Row].of(rows[offset:], _ROWS, offset)
    ends = [end for row in page.items for end in (row.celo_low, row.celo_high) if end is not None]
    with caller.gateway.registry.read() as session:
        baseline_warning = entries.baseline_warning(session)
        current = competitions.current(session)
        competition = competitions.info_of(current) if current else None
    rank_battles = caller.gateway.settings.arena.provisional_battles
    if competition:
        rank_battles = battles_needed(competition.min_battles, rank_battles)
    return render(
        request,
        "leaderboard.html",
        page=page,
        distinctions=submitting.distinctions_among(caller, [r.submission_id for r in page.items]),
        baseline_warning=baseline_warning,
        offset=offset,
        page_size=_ROWS,
        columns=COLUMNS,
        sort=sort,
        order=order,
        style=style,
        scale=Scale.around(ends) if ends else None,
        competition=competition,
        deadlines=deadlines(competition, now()) if competition else [],
        propriety_minimum=caller.gateway.settings.retirement.propriety_minimum,
        rank_battles=rank_battles,
    )


def _without_style(rows: Sequence[Row]) -> list[Row]:
    """Copies with their two ratings swapped, and the ranked ones placed by the new one."""
    swapped = [
        row.model_copy(
            update={f"celo_{end}": getattr(row, f"style_{end}") for end in _ENDS}
            | {f"style_{end}": getattr(row, f"celo_{end}") for end in _ENDS}
            | {"overall_rank": None if row.style_rating is None else row.overall_rank}
        )
        for row in rows
    ]
    ranked = [row for row in swapped if row.overall_rank]
    ends = [(row.celo_rating, row.celo_low, row.celo_high) for row in ranked]
    for row, places in zip(ranked, ranks_of(ends), strict=True):
        row.overall_rank, row.best_rank, row.worst_rank = places
    return sorted(swapped, key=place_of)


def _sorted(rows: Sequence[Row], column: Column, *, descending: bool) -> list[Row]:
    """What has not been measured comes last, either way."""
    measured = [row for row in rows if column.value(row) is not None]
    rest = [row for row in rows if column.value(row) is None]
    return sorted(measured, key=column.value, reverse=descending) + rest
