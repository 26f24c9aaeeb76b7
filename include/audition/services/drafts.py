"""A service as it would be, to show or to check before its artifacts exist."""

from audition.deploy.deployer import ServiceSpec
from audition.schemas.record import ModelFacts
from audition.schemas.spec import Spec
from audition.serving.config import PredictorConfig
from audition.settings.pipeline import Serving


def draft_service(
    name: str,
    spec: Spec,
    model: ModelFacts,
    reward: ModelFacts | None,
    stores: tuple[str, str],
    serving: Serving,
) -> ServiceSpec:
    """It has a placeholder for the prefix of each artifact."""
    model_uri, reward_uri = (f"{uri}ARTIFACT/" for uri in stores)
    predictor = PredictorConfig.for_spec(name, spec, model_uri, reward_uri, serving)
    return ServiceSpec(1, predictor, model, reward)
