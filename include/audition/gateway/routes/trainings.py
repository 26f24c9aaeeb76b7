"""/api/v1: training a reward model on the arena's votes, for admins."""

from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from audition.artifacts import trained
from audition.gateway import submitting
from audition.gateway.routes.bearer import Admin
from audition.gateway.routes.paging import Limit, Offset
from audition.gateway.routes.reasons import AuditedAdmin
from audition.lifecycle.best_again import enter_best
from audition.lifecycle.trained_store import delete_training, trained_store
from audition.registry import trainings
from audition.schemas.audit import REASON_HELP
from audition.schemas.record import LogLine, Record
from audition.schemas.training import Training
from audition.schemas.views import Page
from audition.system.server_paths import without_paths

router = APIRouter(prefix="/api/v1/trainings", tags=["Trainings"])


class TrainingRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    base_repo: Annotated[str | None, Field(max_length=500)] = Field(
        None, description="A Hub repo to start from. Unset: the default reward model."
    )
    enter: bool = Field(False, description="If it is recommended, enter the best model with it.")
    reason: str | None = Field(None, description=REASON_HELP)


@router.post("", status_code=202)
def train_reward(
    caller: AuditedAdmin, response: Response, request: TrainingRequest | None = None
) -> Training:
    """Start a training, unless one is running. It is over once its `status` is not `running`."""
    request = request or TrainingRequest()
    id_ = caller.gateway.trainings.start(caller.requester, request.base_repo, enter=request.enter)
    response.headers["Location"] = f"{router.prefix}/{id_}"
    return training(caller, id_)


@router.get("")
def list_trainings(caller: Admin, limit: Limit = 100, offset: Offset = 0) -> Page[Training]:
    """List the trainings, the newest first."""
    with caller.gateway.registry.read() as session:
        rest = trainings.everything(session)[offset : offset + limit + 1]
    return Page.of([_shown(trainings.view(row)) for row in rest], limit, offset)


@router.get("/{training_id}")
def training(caller: Admin, training_id: int) -> Training:
    """Get a training, with its report once it has one."""
    with caller.gateway.registry.read() as session:
        return _shown(trainings.view(trainings.get(session, training_id)))


@router.get("/{training_id}/logs")
def training_logs(
    caller: Admin, training_id: int, after: Offset = 0, limit: Limit = 1000
) -> list[LogLine]:
    """Get the lines of its log whose `number` is past `after`, the oldest first."""
    with caller.gateway.registry.read() as session:
        lines = trainings.log_of(session, training_id, after, limit)
    return [line.model_copy(update={"entry": without_paths(line.entry)}) for line in lines]


@router.get("/{training_id}/files/{name}")
def training_file(caller: Admin, training_id: int, name: str) -> Response:
    """Download one of its `files`, which together are a Hugging Face folder."""
    registry = caller.gateway.registry
    store = trained_store(caller.gateway.settings, registry)
    pieces = trained.read_file(registry, store, training_id, name)
    return StreamingResponse(pieces, media_type="application/octet-stream")


@router.post("/{training_id}/enter", status_code=202)
def enter(caller: AuditedAdmin, training_id: int) -> Record:
    """Enter the best model again with it. Asked again, it gives the same submission."""
    gateway = caller.gateway
    id_ = enter_best(gateway.settings, gateway.registry, caller.requester, training_id)
    return submitting.record(caller, id_)


@router.delete("/{training_id}")
def delete(caller: AuditedAdmin, training_id: int) -> Training:
    """Delete its model for good, unless that is in use, or call it off. Its record stays."""
    delete_training(caller.gateway.trainings, caller.requester, training_id)
    return training(caller, training_id)


def _shown(found: Training) -> Training:
    return found.model_copy(update={"reason": without_paths(found.reason)})
