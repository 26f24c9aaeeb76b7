"""Refusing what vLLM cannot serve, from what preflight found. Ask only where vLLM would serve."""

from functools import cache
from importlib import resources

from pydantic import BaseModel

from audition.errors import InputError
from audition.schemas.record import ModelFacts
from audition.system.gpus import FIRST_WITH_BFLOAT16

# vLLM will not run these in float16, and its quantized kernels take no float32.
_NEED_BFLOAT16 = ("Gemma2ForCausalLM", "Gemma3ForCausalLM", "Glm4ForCausalLM")
_HOPPER = 9.0  # where vLLM prefers a kernel for experts that takes only groups


class Listing(BaseModel):
    version: str
    served: frozenset[str]
    removed: dict[str, str]  # each with the last version that had it


@cache
def vllm_listing() -> Listing:
    """As scripts/list_vllm_architectures.py wrote it."""
    return Listing.model_validate_json((resources.files(__package__) / "vllm.json").read_bytes())


def require_vllm_support(
    model: ModelFacts, compute_capability: float | None = None, gpus: int = 1
) -> None:
    """`gpus` is how many the model would be split over. An unknown capability refuses nothing."""
    if problem := vllm_problem(model, compute_capability, gpus):
        raise InputError(problem)


def vllm_problem(
    model: ModelFacts, compute_capability: float | None = None, gpus: int = 1
) -> str | None:
    name, listing = model.architecture, vllm_listing()
    another = "Submit a model of another architecture."
    if last := listing.removed.get(name):
        return f"Models are served here by vLLM, which removed {name} after {last}. {another}"
    if not name.endswith(("ForCausalLM", "LMHeadModel")):
        return (
            f"Models are served here by vLLM, which is given only a model's language model, and "
            f"that of a {name} cannot run alone. {another}"
        )
    # vLLM would try its general fallback on transformers, and might fail only after the build.
    if name not in listing.served:
        return (
            f"Models are served here by vLLM, and vLLM {listing.version} does not list {name} "
            f"among those that it supports. {another}"
        )
    if name == "Gemma2ForCausalLM" and model.own_head:
        return (
            "This Gemma 2 has an lm_head.weight of its own, and vLLM serves Gemma 2 only with its "
            "embedding table as the head. Train it with the two tied."
        )
    if model.max_gpus is not None and gpus > model.max_gpus:
        return (
            f"This model needs {gpus} GPUs here, but vLLM can split its attention heads and "
            f"groups of weights over at most {model.max_gpus}. Try another scheme, or submit a "
            "smaller model."
        )
    return None if compute_capability is None else _problem_with_gpu(model, compute_capability)


def _problem_with_gpu(model: ModelFacts, capability: float) -> str | None:
    if model.architecture in _NEED_BFLOAT16 and capability < FIRST_WITH_BFLOAT16:
        return (
            f"{model.architecture} needs bfloat16, and so a GPU of compute capability "
            f"{FIRST_WITH_BFLOAT16} or more. Those here have {capability:.1f}. "
            "Submit a model of another architecture."
        )
    if model.ungrouped_experts and capability == _HOPPER:
        return (
            "This model's experts have integer weights with one scale for each channel, which "
            f"vLLM cannot run on a GPU of compute capability {_HOPPER}. Submit it unquantized, "
            "with the scheme fp8."
        )
    return None
