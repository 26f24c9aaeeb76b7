"""The report's page: which model to ship."""

from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from audition.gateway import submitting
from audition.gateway.console.names import distinct_names
from audition.gateway.console.pages import attachment, render
from audition.gateway.console.sessions import Developer
from audition.gateway.routes import report as api
from audition.gateway.routes.submissions import Ids
from audition.report import wording
from audition.report.charts import sections_of

router = APIRouter()


@router.get("/report")
def report(request: Request, caller: Developer, ids: Ids = ()) -> Response:
    found = api.report(caller, ids)
    listed = [each.submission_id for each in (found.baseline, *found.contestants) if each]
    return render(
        request,
        "contest/report.html",
        report=found,
        charts=sections_of(found),
        distinctions=submitting.distinctions_among(caller, listed),
        names=distinct_names(caller, listed),
        wording=wording,
        query=urlencode({"id": ids}, doseq=True),
    )


@router.get("/report.html")
def download(caller: Developer, ids: Ids = ()) -> Response:
    found = api.report(caller, ids)
    return attachment(api.report_page(found), f"audition-report-{found.at:%Y-%m-%d}.html")
