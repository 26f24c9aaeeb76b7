"""What a service is started with. Nothing in it belongs to one submission."""

from collections.abc import Iterable

from audition.deploy.deployer import ServiceSpec
from audition.schemas.record import ModelFacts
from audition.schemas.spec import GenerationParams
from audition.serving.config import PredictorConfig
from audition.settings import Settings


def service_spec(
    settings: Settings,
    name: str,
    model_uri: str,
    model: ModelFacts,
    variants: Iterable[GenerationParams],
    reward_gb: float,
    generation: int = 1,
) -> ServiceSpec:
    """`variants` are of those that claim it now, which may date from higher limits."""
    limit = settings.limits.max_input_tokens + settings.limits.max_output_tokens
    longest = max(each.max_input_tokens + each.max_output_tokens for each in variants)
    return ServiceSpec(
        generation,
        PredictorConfig(name=name, model=model_uri, serving=settings.serving),
        model,
        reward_gb=reward_gb + settings.cluster.spare_reward_gb,
        context=max(longest, min(limit, model.context or longest)),
    )
