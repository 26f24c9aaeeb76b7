"""Competitions: their rules, time left and results, and an admin's opening and closing of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Form, Request, Response
from sqlalchemy import select

from audition.errors import InputError, Problem
from audition.gateway.caller import Caller
from audition.gateway.console.following import poll_seconds
from audition.gateway.console.pages import ROOT, attachment, redirect, render
from audition.gateway.console.sessions import Admin, Voter
from audition.gateway.refusals import refusal_for
from audition.gateway.routes import competitions as api
from audition.gateway.routes.paging import Offset
from audition.lifecycle import intake
from audition.registry import competitions, results
from audition.registry.tables import MODEL_NAME, Submission, now
from audition.report.wording import counted
from audition.schemas.audit import MAX_REASON_LENGTH, checked_reason
from audition.schemas.competition import CompetitionInfo, CompetitionRules, Phase
from audition.schemas.competition_parsing import parse_rules
from audition.schemas.result import CountedEntry
from audition.schemas.views import Page

router = APIRouter(prefix="/competitions")

_ROWS = 100
_FIELDS = (*CompetitionRules.model_fields, "reason")


@dataclass(frozen=True)
class Deadline:
    what: str
    at: datetime
    left: str


def deadlines(info: CompetitionInfo, at: datetime) -> list[Deadline]:
    """Those that are still to come, the nearest first."""
    times = {
        "Opens": info.opens,
        "Entries close": info.entries_close,
        "Votes close": info.votes_close,
    }
    return [
        Deadline(what, end, _time_left(end - at))
        for what, end in times.items()
        if end and end > at and not info.closed_at
    ]


def _time_left(left: timedelta) -> str:
    """Rounded down, so that nobody counts on time that they do not have."""
    hours, minutes = divmod(left.seconds // 60, 60)
    days = [(left.days, "day"), (hours, "hour")]
    parts = days if left.days else [(hours, "hour"), (minutes, "minute")]
    return " ".join(counted(*part) for part in parts if part[0]) or "under a minute"


@router.get("")
def list_competitions(request: Request, caller: Voter, offset: Offset = 0) -> Response:
    return _list_page(request, caller, dict.fromkeys(_FIELDS, ""), offset=offset)


async def _read(request: Request) -> dict[str, str]:
    async with request.form(max_files=0) as posted:
        return {name: str(posted.get(name, "")) for name in (*_FIELDS, "step")}


@router.post("")
def open_competition(
    request: Request, caller: Admin, values: Annotated[dict[str, str], Depends(_read)]
) -> Response:
    """The rules can never be edited, so they are first shown as they were understood."""
    step, fields = values.pop("step"), {n: values[n] for n in CompetitionRules.model_fields}
    if step == "edit":
        return _list_page(request, caller, values)
    try:
        reason = checked_reason(values["reason"])
        if step != "open":
            rules = parse_rules(fields, now())
            return render(request, "contest/review_rules.html", rules=rules, values=values)
        return _page_of(api.open_competition(caller, fields, reason).name)
    except InputError as error:
        refusal = refusal_for(error)
        return _list_page(request, caller, values, refusal.status, refusal.problems)


@router.get("/{name}")
def competition(request: Request, caller: Voter, name: str, offset: Offset = 0) -> Response:
    with caller.gateway.registry.read() as session:
        stored = competitions.named(session, name)
        info, result = competitions.info_of(stored), results.summary_of(session, stored)
        entries: list[CountedEntry] = [*result.ranking, *result.unranked] if result else []
        page = Page[CountedEntry].of(entries[offset:], _ROWS, offset)
        # Only of those with battles, whose names have been on the leaderboard.
        known = Submission.id.in_(each.submission_id for each in page.items if each.battles)
        names: dict[str, str | None] = dict(
            session.execute(select(Submission.id, MODEL_NAME).where(known)).all()
        )
    may_disqualify = caller.is_admin and not info.closed_at
    return render(
        request,
        "contest/competition.html",
        **_overview(caller, info),
        result=result,
        page=page,
        names=names,
        offset=offset,
        page_size=_ROWS,
        duplicates=api.list_duplicates(caller, name, _ROWS, offset) if may_disqualify else None,
    )


@router.post("/{name}/close")
def close(caller: Admin, name: str, reason: Annotated[str, Form()] = "") -> Response:
    return _page_of(api.close_competition(caller, name, checked_reason(reason)).name)


@router.get("/{name}/result")
def result_file(caller: Voter, name: str) -> Response:
    return attachment(api.competition_result(caller, name), f"{name}.json")


def _list_page(
    request: Request,
    caller: Caller,
    values: Mapping[str, str],
    status: int = 200,
    problems: Sequence[Problem] = (),
    offset: int = 0,
) -> Response:
    page = api.list_competitions(caller, _ROWS, offset)
    current = page.items[0] if page.items and not offset else None
    return render(
        request,
        "contest/competitions.html",
        status,
        **_overview(caller, current),
        earlier=page.items[bool(current) :],
        page=page,
        offset=offset,
        page_size=_ROWS,
        may_open=caller.is_admin and not offset and (not current or current.phase is Phase.CLOSED),
        values=values,
        problems=problems,
    )


def _overview(caller: Caller, info: CompetitionInfo | None) -> dict[str, Any]:
    """What `contest/overview.html` shows."""
    with caller.gateway.registry.read() as session:
        entries_left = intake.entries_left(session, caller.name)
    return {
        "info": info,
        "deadlines": deadlines(info, now()) if info else [],
        "entries_left": entries_left,
        "max_reason": MAX_REASON_LENGTH,
        "poll_seconds": poll_seconds(caller, 20),
    }


def _page_of(name: str) -> Response:
    return redirect(f"{ROOT}/competitions/{quote(name, safe='')}")
