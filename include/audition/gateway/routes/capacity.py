"""/api/v1: the capacity and its queues, for admins."""

from fastapi import APIRouter

from audition.gateway.routes.bearer import Admin
from audition.gateway.routes.paging import Limit, Offset
from audition.monitoring.capacity_use import capacity_use
from audition.schemas.capacity import Capacity

router = APIRouter(prefix="/api/v1", tags=["Capacity"])


@router.get("/capacity")
def capacity(caller: Admin, limit: Limit = 100, offset: Offset = 0) -> Capacity:
    """Show the room for services and jobs, what holds it, and a page of those who wait."""
    with caller.gateway.registry.read() as session:
        return capacity_use(session, limit, offset)
