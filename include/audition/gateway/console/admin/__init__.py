"""The console's pages for admins. Each acts through the function that the API's route uses."""

from fastapi import APIRouter, Response

from audition.gateway.console.admin import (
    audit,
    baseline,
    capacity,
    downloads,
    erasure,
    flags,
    people,
    voters,
)
from audition.gateway.console.pages import ROOT, redirect
from audition.gateway.console.sessions import Admin

router = APIRouter(prefix="/admin")


@router.get("")
async def first_page(_: Admin) -> Response:
    return redirect(f"{ROOT}/admin/people")


for _routes in (people, voters, flags, baseline, capacity, downloads, erasure, audit):
    router.include_router(_routes.router)
