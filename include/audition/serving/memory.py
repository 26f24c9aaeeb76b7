"""What a service takes of a machine's memory, worked out without loading a model."""

from audition.errors import InputError
from audition.schemas.record import ModelFacts
from audition.schemas.spec import GenerationParams
from audition.settings.pipeline import Serving

# docs/measurements.md sets these figures beside measured peaks.
_PROCESS_GB = 0.8  # Python, ONNX Runtime, torch for reward models, and a pass's working memory
_ONNX_BYTES = 1.1  # for each weight. One of 4 bits takes nearly as much, with its block's scales
_FLOAT_BYTES = 6  # float32, and what is held twice while it loads
_ONNX_ARCHITECTURES = {f"{name}ForCausalLM" for name in ("Llama", "Mistral", "Qwen2", "Qwen3")}


def model_memory_gb(model: ModelFacts, serving: Serving) -> float:
    """The peak of a service on CPUs with a full KV cache, but for its reward models' weights."""
    onnx = model.architecture in _ONNX_ARCHITECTURES if model.onnx is None else model.onnx
    weights = model.parameters * (_ONNX_BYTES if onnx else _FLOAT_BYTES) / 1e9
    return round(_PROCESS_GB + weights + serving.kv_cache_mb / 1000, 2)


def reward_memory_gb(reward: ModelFacts) -> float:
    """What each reward model adds to that, the first included."""
    return round(reward.parameters * _FLOAT_BYTES / 1e9, 2)


def samples_at_once(
    slots: int, prompt_tokens: int, params: GenerationParams, *, shared_prompt: bool
) -> int:
    """How many samples fit in a KV cache of so many tokens. The rest take later rounds."""
    longest = prompt_tokens + params.max_output_tokens
    if longest > slots:
        raise InputError(
            f"The service's KV cache holds {slots:,} tokens of this model, but the input and the "
            f"longest reply add up to {longest:,}. Lower max_input_tokens or max_output_tokens, "
            "or have the setting serving.kv_cache_mb raised, or on a GPU gpu.kv_cache_gb."
        )
    each = params.max_output_tokens if shared_prompt else longest
    return min(params.best_of, max(1, (slots - prompt_tokens) // each))
