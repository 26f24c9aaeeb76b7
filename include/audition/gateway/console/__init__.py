"""The console: pages for browsers."""

from fastapi import APIRouter, Depends, Response

from audition.gateway.console import (
    admin,
    arena,
    blends,
    contest,
    endpoints,
    leaderboard,
    signing_in,
    submissions,
    submit,
)
from audition.gateway.console.pages import ROOT, START, redirect
from audition.gateway.console.sessions import require_same_origin

router = APIRouter(include_in_schema=False, dependencies=[Depends(require_same_origin)])


@router.get("/")
async def redirect_to_console() -> Response:
    return redirect(START)


for _routes in (
    signing_in,
    leaderboard,
    submit,
    endpoints,
    blends,
    submissions,
    arena,
    admin,
    contest,
):
    router.include_router(_routes.router, prefix=ROOT)
