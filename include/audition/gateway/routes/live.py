"""/api/v1: what live traffic shows."""

from typing import Annotated

from fastapi import APIRouter, Query

from audition.arena.live_measures import live_measures
from audition.gateway.routes.bearer import Admin
from audition.schemas.live import LiveMeasures

router = APIRouter(prefix="/api/v1", tags=["Live traffic"])


@router.get("/live")
def get_live_measures(
    caller: Admin,
    alpha: Annotated[float, Query(description="The most chance of a false winner.")] = 0.05,
) -> LiveMeasures:
    """Compare each model's users with the baseline's. The intervals hold however often this is
    read.
    """
    with caller.gateway.registry.read() as session:
        return live_measures(session, caller.gateway.settings.live, alpha)
