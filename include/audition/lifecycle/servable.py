"""Whether this installation could serve a model, for a check that has no stage's platform."""

from audition.deploy import service_pod
from audition.deploy.hardware import choose_hardware
from audition.deploy.local_gpu import LocalGpus
from audition.lifecycle.cluster import cluster_sizing
from audition.lifecycle.platform import embedded_sizing
from audition.registry.tables import Reservation
from audition.schemas.record import ModelFacts
from audition.schemas.spec import GenerationParams
from audition.services import room
from audition.settings import Settings


def require_servable(
    settings: Settings, params: GenerationParams, model: ModelFacts, reward: ModelFacts | None
) -> None:
    """What the preflight stage asks of `Services.require_servable`."""
    local = None
    if settings.mode != "cluster":
        local = LocalGpus(choose_hardware(settings.gpu), settings.gpu)
    sizing = embedded_sizing(settings, local) if local else cluster_sizing(settings)
    wanted = Reservation(
        service="checked",
        amount=sizing.service(model),
        reward_amount=sizing.reward(reward) if reward else 0,
    )
    gpus = room.require_fit(sizing, wanted)
    if local:
        local.require_supported(params, model, gpus)
    else:
        service_pod.require_supported(settings.cluster, params, model)
