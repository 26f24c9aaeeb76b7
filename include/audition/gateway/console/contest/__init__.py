"""The pages of the report, live traffic, competitions and trainings."""

from fastapi import APIRouter

from audition.gateway.console.contest import (
    competitions,
    disqualifications,
    live,
    report,
    trainings,
)

router = APIRouter()

for _routes in (report, live, competitions, disqualifications, trainings):
    router.include_router(_routes.router)
