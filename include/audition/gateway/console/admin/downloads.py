"""The votes, the preferences and the rulings, as files."""

from fastapi import APIRouter, Request, Response

from audition.gateway.console.admin.actions import admin_page
from audition.gateway.console.sessions import Admin
from audition.gateway.routes import arena, flags
from audition.registry import votes

router = APIRouter(prefix="/downloads")


@router.get("")
def downloads(request: Request, caller: Admin) -> Response:
    with caller.gateway.registry.read() as session:
        has_votes = session.scalar(votes.counted().limit(1)) is not None
    return admin_page(request, "downloads", has_votes=has_votes)


@router.get("/votes")
def download_votes(caller: Admin) -> Response:
    return arena.votes(caller)


@router.get("/preferences")
def download_preferences(caller: Admin) -> Response:
    return arena.preferences(caller)


@router.get("/rulings")
def download_rulings(caller: Admin) -> Response:
    return flags.rulings(caller)
