"""Turning templates, redirects and refusals into answers for a browser."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from audition.errors import ErrorCode, describe
from audition.gateway.console.advice import for_console
from audition.gateway.console.names import with_names
from audition.gateway.console.terms import TERMS
from audition.gateway.refusals import Refusal
from audition.schemas.digits import beside
from audition.schemas.role import Role

ROOT = "/console"
START = f"{ROOT}/start"  # for whoever has asked for no page
STATIC = Path(__file__).with_name("static")
# The address changes with the content, so that no browser keeps an old script or its imports.
_DIGEST = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(STATIC.iterdir())))
ASSETS = f"{ROOT}/static/{_DIGEST.hexdigest()[:8]}"

_HEADERS = {
    # No inline script or style, so markup that slipped through could do nothing.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, our own forms would have no Origin
    "Cache-Control": "no-store",
}


def render(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    caller = getattr(request.state, "caller", None)
    posted = request.method == "POST" and ("accepted" if status < 400 else "refused")
    text = _templates.get_template(template).render(caller=caller, posted=posted, **context)
    # An error may quote input that UTF-8 cannot hold.
    return HTMLResponse(text.encode(errors="replace"), status, _HEADERS)


def redirect(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303, _HEADERS)


def attachment(response: Response, name: str) -> Response:
    """The same answer as a file to save. The name may be a user's text."""
    saved = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    response.headers.update(_HEADERS | saved)
    return response


def is_page(request: Request) -> bool:
    return f"{request.url.path}/".startswith(f"{ROOT}/")


def refusal_page(request: Request, refusal: Refusal) -> Response:
    if refusal.status == 401 and request.method == "GET":
        path = quote(request.scope["path"], safe="/:+@")  # it may hold a competition's name
        wanted = f"{path}?{request.query_params}".removesuffix("?")
        return redirect(f"{ROOT}/sign-in?{urlencode({'next': wanted})}")
    if refusal.status == 401:  # a form was sent, so signing in leads back to the page that has it
        came_from = urlsplit(request.headers.get("referer", START))
        wanted = f"{came_from.path}?{came_from.query}".removesuffix("?")
        problem = f"{describe(refusal)} Nothing was done."
        return render(request, "sign_in.html", 401, link="", wanted=wanted, problem=problem)
    code = HTTPStatus(refusal.status)
    no_page = refusal.code == ErrorCode.NO_SUCH_ROUTE
    message = "There is no such page." if no_page else describe(refusal)
    page = render(request, "error.html", code, code=code, message=message)
    page.headers.update(refusal.headers or {})
    return page


def _number(value: float | None, spec: str = ",") -> str:
    return "\N{EN DASH}" if value is None else format(value, spec)


def _score(value: float | None, thresholds: Sequence[float] = (), places: int = 2) -> str:
    return _number(None) if value is None else beside(value, *thresholds, places=places)


def _percent(share: float | None, minimum: float) -> str:
    return _number(None) if share is None else f"{beside(100 * share, 100 * minimum, places=1)}%"


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    return "{} min {} s".format(*divmod(round(seconds), 60))


def _roughly(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else "{} h {} min".format(*divmod(minutes, 60))


def _moment(at: datetime, spec: str = "%d %b %Y, %H:%M UTC") -> str:
    return at.astimezone(UTC).strftime(spec)


_templates = Environment(
    loader=PackageLoader("audition.gateway.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(root=ROOT, assets=ASSETS, Role=Role, TERMS=TERMS)
_templates.filters.update(
    number=_number,
    score=_score,
    percent=_percent,
    duration=_duration,
    roughly=_roughly,
    moment=_moment,
    for_console=for_console,
    with_names=with_names,
)
