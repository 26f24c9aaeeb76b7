"""/api/v1: which model to ship."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.responses import HTMLResponse

from audition.gateway.routes.bearer import Developer
from audition.gateway.routes.submissions import Ids
from audition.lifecycle.stores import artifact_stores
from audition.registry import entries
from audition.registry.tables import Submission
from audition.report.assembly import Reporter, distinct
from audition.report.page import POLICY, report_html
from audition.report.reader import Reader
from audition.schemas.report import Report

router = APIRouter(prefix="/api/v1", tags=["Report"])

Include = Annotated[str | None, Query(description="An id to list, however it has fared.")]


@router.get("/report")
def report(caller: Developer, ids: Ids = (), include: Include = None) -> Report:
    """Tell whether any of the submissions in `id`, or of all your own, beats the baseline. An
    admin's report covers everyone's.
    """
    settings, registry = caller.gateway.settings, caller.gateway.registry
    stores = artifact_stores(settings, registry)
    with registry.read() as session:
        baseline = entries.baseline(session)

        def find(id_: str) -> Submission:
            return (caller.find if id_ == baseline else caller.find_own)(session, id_)

        reporter = Reporter(session, settings, stores, Reader(caller.chat_reader))
        return reporter.report(list(map(find, distinct(ids))), find(include) if include else None)


@router.get("/report.html", response_class=HTMLResponse)
def report_page(found: Annotated[Report, Depends(report)]) -> HTMLResponse:
    """Get the same report as one page with charts, which opens with no server."""
    return HTMLResponse(report_html(found), headers={"Content-Security-Policy": POLICY})
