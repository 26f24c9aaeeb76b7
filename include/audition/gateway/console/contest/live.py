"""The page of live traffic: each model's users against the baseline's."""

from fastapi import APIRouter, Request, Response

from audition.gateway import submitting
from audition.gateway.console.following import poll_seconds
from audition.gateway.console.names import distinct_names
from audition.gateway.console.pages import render
from audition.gateway.console.sessions import Admin
from audition.gateway.routes.live import get_live_measures
from audition.gateway.routes.paging import Offset
from audition.report import wording
from audition.report.charts import live_charts
from audition.schemas.live import LiveModel
from audition.schemas.views import Page

router = APIRouter()

_ROWS = 25


@router.get("/live")
def live(request: Request, caller: Admin, offset: Offset = 0) -> Response:
    found = get_live_measures(caller)
    # Those that still get users come first, however many have left.
    models = sorted(found.models, key=lambda m: (m.submission_id != found.baseline, not m.share))
    page = Page[LiveModel].of(models[offset:], _ROWS, offset)
    listed = [each.submission_id for each in page.items]
    return render(
        request,
        "contest/live.html",
        live=found,
        page=page,
        offset=offset,
        page_size=_ROWS,
        split={row.submission_id: row for row in found.split},
        charts=list(live_charts(page.items, found.decided_by)),
        distinctions=submitting.distinctions_among(caller, listed),
        names=distinct_names(caller, listed),
        poll_seconds=poll_seconds(caller, 30),
        wording=wording,
    )
