"""Refusing what cannot work, before any weights are fetched."""

from audition.checkpoints.adapters.checkpoint import read_merged
from audition.checkpoints.adapters.source import (
    ADAPTER_WEIGHTS,
    AdapterSource,
    open_model,
    pinned_base,
    repos_of,
)
from audition.checkpoints.architectures import in_role
from audition.checkpoints.chat_template import (
    auto_formatter,
    markup_warning,
    read_chat_template,
    thinking_warning,
)
from audition.checkpoints.checkpoint import Checkpoint, read_checkpoint
from audition.checkpoints.contents import Contents, fitted_config, require_unquantized
from audition.checkpoints.decoder_config import runs_in_onnx
from audition.checkpoints.disk import disk_use
from audition.checkpoints.families import HEAD, MIXTURES, is_tied
from audition.checkpoints.hub import Hub
from audition.checkpoints.model_card import read_licences
from audition.checkpoints.parameters import fewest_parameters, tied_parameters
from audition.checkpoints.reward_format import formatter_warnings, recorded_format
from audition.checkpoints.schemes import Layout, layout_for
from audition.checkpoints.source import Source
from audition.checkpoints.splitting import max_gpus
from audition.checkpoints.tokenizer_check import check_tokenizer
from audition.checkpoints.tokenizer_files import require_tokenizer
from audition.errors import InputError, about
from audition.schemas.competition import CompetitionRules
from audition.schemas.digits import beside
from audition.schemas.entry_rules import require_meets, require_size
from audition.schemas.formatter import AUTO
from audition.schemas.record import ModelFacts, Preflight
from audition.schemas.spec import Spec
from audition.settings.arena import Arena
from audition.settings.pipeline import Limits


def preflight(
    spec: Spec,
    hub: Hub,
    *,
    limits: Limits | None = None,
    arena: Arena | None = None,
    trained: ModelFacts | None = None,
    rules: CompetitionRules | None = None,
) -> Preflight:
    """`trained` is what the registry knows of the reward model, if that was trained here."""
    limits = limits or Limits()
    with about("model_repo"):
        found = check_model(spec, limits, arena or Arena(), open_model(hub, spec), rules)
    if spec.reward_source:
        with about("reward_repo", always=True):
            found.reward = trained or check_reward(limits, hub.open(spec.reward_source), rules)
    found.warnings += formatter_warnings(spec, found.reward)
    return found


def check_reward(
    limits: Limits, source: Source, rules: CompetitionRules | None = None
) -> ModelFacts:
    reward = read_reward_model(source)
    require_within(limits, source.name, reward, rules)
    facts = _facts(reward, reward.parameters, 32)
    if trained_on := recorded_format(reward.config, new=True):
        facts.own_formatter = trained_on.formatter
    return facts


def check_model(
    spec: Spec, limits: Limits, arena: Arena, source: Source, rules: CompetitionRules | None = None
) -> Preflight:
    """All of preflight but the reward model."""
    model = read_chat_model(source)
    params = spec.generation_params
    context = model.number("max_position_embeddings", "n_positions")
    if context and params.max_input_tokens + params.max_output_tokens > context:
        raise InputError(
            f"{spec.model_repo} reads at most {context} tokens, but max_input_tokens and "
            f"max_output_tokens add up to {params.max_input_tokens + params.max_output_tokens}. "
            "Lower them.",
            subject="generation_params.max_input_tokens",
        )
    require_within(limits, source.name, model, rules)

    contents = Contents(model)
    kept, layout = contents.keep(model.tensors), contents.arrived_as
    template = read_chat_template(source)
    auto = spec.formatter == AUTO
    if auto:
        with about("formatter"):
            spec = auto_formatter(spec, template)
    formatter = spec.resolved_formatter
    mismatch = None if auto else markup_warning(formatter, template)
    others = (mismatch, arena.rank_warning(params.max_output_tokens), _leftover_warning(source))
    warnings = [*model.warnings, *filter(None, others)]
    if layout:
        warnings.append(f"It is already quantized, as {layout.scheme}, and is served as it is.")
    elif contents.known:
        layout = layout_for(spec.scheme, model)
    elif spec.scheme != "none":
        warnings.append(f"This {model.model_type} model is served as it is, without quantization.")
    sample = None
    if "tokenizer.json" in model.source.files:
        config = fitted_config(model.config, kept)
        sample = check_tokenizer(model.source, config, formatter, params.max_input_tokens)
        if sample.ids_without_embedding:
            warnings.append(
                f"The model's embedding table has no row for {sample.ids_without_embedding:,} of "
                "its tokenizer's tokens, so they are left out of its input."
            )
    if thinks := thinking_warning(
        formatter, template, params, sample.think_tag if sample else None
    ):
        warnings.append(thinks)
    facts = _chat_facts(contents, rules)
    facts.served_bits = layout.bits if layout else 16
    facts.onnx = runs_in_onnx(model.config, layout)
    _note_how_it_is_stored(facts, contents, layout)
    facts.context = context or None
    facts.suggests_auto = bool(mismatch and template.formatter)
    return Preflight(
        model=facts,
        reward=None,
        warnings=warnings,
        prompt=sample.prompt if sample else None,
        prompt_tokens=sample.tokens if sample else None,
        formatter=formatter if auto else None,
        stopping_words=spec.generation_params.stopping_words if auto else None,
    )


def check_entry(rules: CompetitionRules, source: Source) -> None:
    """As much of preflight as shows whether it meets the rules."""
    _chat_facts(Contents(read_chat_model(source)), rules)


def _chat_facts(contents: Contents, rules: CompetitionRules | None) -> ModelFacts:
    """Of a model that meets the rules."""
    model = contents.checkpoint
    name, kept = model.source.name, contents.keep(model.tensors)
    facts = _facts(model, model.parameters if model.pickled else contents.check(kept), 16)
    own, *base = map(read_licences, repos_of(model.source))
    facts.licences, facts.base_licences = own, base[0] if base else []
    if rules:
        facts.tied_parameters = tied_parameters(model, kept)
        require_meets(rules, name, facts)
        if model.pickled:
            require_size(rules, name, fewest_parameters(model), about="at least ")
    return facts


def _note_how_it_is_stored(facts: ModelFacts, contents: Contents, layout: Layout | None) -> None:
    model, group = contents.checkpoint, layout.group if layout else None
    integers = layout is not None and not layout.floating
    facts.own_head = (
        not is_tied(model.config) if model.pickled else HEAD in contents.keep(model.tensors)
    )
    facts.max_gpus = max_gpus(model, group)
    facts.ungrouped_experts = model.model_type in MIXTURES and integers and not group
    # Version 1 kept Gemma 2's head, and chose groups with no regard to experts or to splitting.
    if contents.drops_head or (group and not contents.arrived_as):
        facts.layout_version = 2


def _leftover_warning(source: Source) -> str | None:
    if isinstance(source, AdapterSource) or not set(ADAPTER_WEIGHTS) & set(source.files):
        return None
    return (
        "It has a whole model's weights, so the adapter beside them is not merged. To enter the "
        "adapter, put it in a repo or folder of its own."
    )


def read_chat_model(source: Source) -> Checkpoint:
    checkpoint = (
        read_merged(source)
        if isinstance(source, AdapterSource)
        else in_role(read_checkpoint(source), "chat")
    )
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


def require_within(
    limits: Limits, name: str, model: Checkpoint | ModelFacts, rules: CompetitionRules | None
) -> None:
    """Where the rules count parameters, float32 is weighed as if it were 16 bits wide."""
    size = model.bytes
    if rules and rules.max_parameters is not None:
        size = min(size, max(size // 2, 2 * model.parameters))
    if size > limits.max_model_gb * 1e9:
        width = " at 16 bits" if size < model.bytes else ""
        gigabytes = beside(size / 1e9, limits.max_model_gb, places=3, style="g")
        raise InputError(
            f"{name} has {gigabytes} GB of weights{width}, over the "
            f"limit of {limits.max_model_gb:g} GB. Submit a smaller model."
        )


def _facts(checkpoint: Checkpoint, parameters: int, served_bits: int) -> ModelFacts:
    return ModelFacts(
        revision=checkpoint.source.revision,
        architecture=checkpoint.architecture,
        parameters=parameters,
        bytes=checkpoint.bytes,
        pickled=checkpoint.pickled,
        disk=disk_use(checkpoint),
        served_bits=served_bits,
        private=checkpoint.source.private,
        onnx=False,  # until the layout of a chat model shows otherwise
        base=pinned_base(checkpoint.source),
    )
