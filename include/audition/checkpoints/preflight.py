"""Refusing what cannot work, before any weights are fetched."""

import re

from audition.checkpoints.architectures import in_role
from audition.checkpoints.checkpoint import Checkpoint, read_checkpoint
from audition.checkpoints.contents import Contents, fitted_config, require_unquantized
from audition.checkpoints.decoder_config import runs_in_onnx
from audition.checkpoints.hub import Hub
from audition.checkpoints.schemes import layout_for
from audition.checkpoints.source import Source, read_json, read_whole
from audition.checkpoints.tokenizer_check import check_tokenizer
from audition.checkpoints.tokenizer_files import require_tokenizer
from audition.errors import InputError
from audition.schemas.formatter import PRESETS, Formatter
from audition.schemas.record import ModelFacts, Preflight
from audition.schemas.spec import Spec
from audition.settings.pipeline import Limits

_MARKUP = re.compile(r"<\|\w+\|>|<\w+_of_turn>|\[/?INST\]|### \w+:")
# These stand at the edges of a text, so they say nothing about how turns are marked.
_EDGES = {"<|begin_of_text|>", "<|end_of_text|>", "<|endoftext|>"}


def preflight(spec: Spec, hub: Hub, *, limits: Limits | None = None) -> Preflight:
    limits = limits or Limits()
    found = check_model(spec, limits, hub.open(spec.model_repo, spec.revision))
    if spec.reward_repo:
        found.reward = check_reward(limits, hub.open(spec.reward_repo))
    return found


def check_reward(limits: Limits, source: Source) -> ModelFacts:
    reward = read_reward_model(source)
    require_within(limits, source.name, reward.bytes)
    return _facts(reward, reward.parameters, 32)


def check_model(spec: Spec, limits: Limits, source: Source) -> Preflight:
    """All of preflight but the reward model."""
    model = read_chat_model(source)
    params = spec.generation_params
    context = model.number("max_position_embeddings", "n_positions")
    if context and params.max_input_tokens + params.max_output_tokens > context:
        raise InputError(
            f"{spec.model_repo} reads at most {context} tokens, but max_input_tokens and "
            f"max_output_tokens add up to {params.max_input_tokens + params.max_output_tokens}. "
            "Lower them."
        )
    require_within(limits, source.name, model.bytes)

    contents = Contents(model)
    kept, layout = contents.keep(model.tensors), contents.arrived_as
    warnings = _compare_markup(spec.formatter, _chat_template(model.source))
    if layout:
        warnings.append(f"It is already quantized, as {layout.scheme}, and is served as it is.")
    elif contents.known:
        layout = layout_for(spec.scheme, model)
    else:
        warnings.append(f"This {model.model_type} model is served as it is, without quantization.")
    sample = None
    if "tokenizer.json" in model.source.files:
        config = fitted_config(model.config, kept)
        sample = check_tokenizer(model.source, config, spec.formatter, params.max_input_tokens)
        if sample.ids_without_embedding:
            warnings.append(
                f"The model's embedding table has no row for {sample.ids_without_embedding:,} of "
                "its tokenizer's tokens, so they are left out of its input."
            )
    parameters = model.parameters if model.pickled else contents.check(kept)
    return Preflight(
        model=_facts(
            model, parameters, layout.bits if layout else 16, runs_in_onnx(model.config, layout)
        ),
        reward=None,
        warnings=warnings,
        prompt=sample.prompt if sample else None,
        prompt_tokens=sample.tokens if sample else None,
    )


def read_chat_model(source: Source) -> Checkpoint:
    checkpoint = in_role(read_checkpoint(source), "chat")
    require_tokenizer(source)
    contents = Contents(checkpoint)
    if checkpoint.pickled:
        require_unquantized(checkpoint, {})
    else:
        contents.check(contents.keep(checkpoint.tensors))
    return checkpoint


def read_reward_model(source: Source) -> Checkpoint:
    checkpoint = in_role(read_checkpoint(source), "reward")
    require_tokenizer(source)
    require_unquantized(checkpoint, checkpoint.tensors)
    return checkpoint


def require_within(limits: Limits, name: str, weight_bytes: int) -> None:
    if weight_bytes > limits.max_model_gb * 1e9:
        raise InputError(
            f"{name} has {weight_bytes / 1e9:,.3g} GB of weights, over the "
            f"limit of {limits.max_model_gb:g} GB. Submit a smaller model."
        )


def _facts(
    checkpoint: Checkpoint, parameters: int, served_bits: int, onnx: bool = False
) -> ModelFacts:
    return ModelFacts(
        revision=checkpoint.source.revision,
        architecture=checkpoint.architecture,
        parameters=parameters,
        bytes=checkpoint.bytes,
        pickled=checkpoint.pickled,
        served_bits=served_bits,
        private=checkpoint.source.private,
        onnx=onnx,
    )


def _chat_template(source: Source) -> str:
    if "chat_template.jinja" in source.files:
        return read_whole(source, "chat_template.jinja").decode(errors="replace")
    return str(read_json(source, "tokenizer_config.json").get("chat_template") or "")


def _markup(*texts: str) -> set[str]:
    return {marker for text in texts for marker in _MARKUP.findall(text)} - _EDGES


def _compare_markup(formatter: Formatter, chat_template: str) -> list[str]:
    """A chat template is a stranger's program, so it is searched for markup and never run."""
    theirs, ours = _markup(chat_template), _markup(*formatter.templates)
    if not chat_template or (ours <= theirs and (ours or not theirs)):
        return []
    fitting = [
        name
        for name, preset in PRESETS.items()
        if (markup := _markup(*preset.templates)) and markup <= theirs
    ]

    def listed(markers: set[str]) -> str:
        return " ".join(sorted(markers)[:4]) or "no markup"

    return [
        f"The model's own chat template uses {listed(theirs)}, but the formatter uses "
        f"{listed(ours)}. Replies may be worse for it."
        + (f" The {fitting[0]} preset matches the model." if fitting else "")
    ]
