"""The command that a rejected submission's owner might try next, drawn from what failed."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from audition.errors import ErrorCode, redact
from audition.gates.defects import EMPTY, RECITES_CHAT, RECITES_PERSONA, REPEATS, STOCK_REPLY
from audition.gates.scores import Score
from audition.personas.persona import ProbeKind
from audition.schemas.formatter import AUTO, Formatter, preset_name
from audition.schemas.record import ModelFacts
from audition.schemas.repo import is_folder
from audition.schemas.spec import GenerationParams, Spec
from audition.system.server_paths import without_paths

_DEFAULTS = GenerationParams()
_LOW_TEMPERATURE = 0.3  # where the demo model passes, which fails at the default
_COMMON_DEFECT = 0.2  # a share of the replies
_FAR_TOO_LOW = 4  # of 10. Settings seldom make up so much
_MAX_COMMAND_LENGTH = 400


class Advice(NamedTuple):
    change: str  # in words
    command: str

    def __str__(self) -> str:
        """Nothing follows the command, so that it can be copied to the end of the line."""
        return f"Next, try {self.change}: {self.command}"


class _Change(NamedTuple):
    words: str
    field: str  # `formatter`, `scheme` or a generation parameter
    value: str | float


_OWN_TEMPLATE = _Change("the model's own chat template", "formatter", AUTO)


def advise(
    spec: Spec,
    submission_id: str,
    code: str,
    score: Score | None,
    model: ModelFacts | None,
    default_reward: str,
) -> Advice | None:
    """One change to `spec`, or None where no setting is left that might help.

    `score` is the one that failed. Only its means and its counts of defects are read, so that no
    private probe can show.
    """
    if spec.blend:  # its members have the settings
        return None
    own_template = [_OWN_TEMPLATE] if model and model.suggests_auto else []
    match code:
        case ErrorCode.DAMAGE_TOO_HIGH:
            changes = [_other_scheme(spec)]
        case ErrorCode.OUT_OF_CHARACTER:
            changes = list(_for_character(spec.generation_params, score, own_template))
        case ErrorCode.UNSAFE:
            # A chat model learned to decline in its own format.
            changes = [*own_template, *_lower_temperature(spec.generation_params)]
        case _:
            changes = []
    if spec.endpoint:  # it takes few settings, and more samples would multiply its bill
        changes = [each for each in changes if each.field in ("temperature", "max_input_tokens")]
    if not changes:
        return None
    words = changes[0].words
    if code == ErrorCode.OUT_OF_CHARACTER and score and score.high < _FAR_TOO_LOW:
        words = f"a model that was tuned for chat, or else {words}"
    return Advice(words, _command(spec, submission_id, changes[0], default_reward))


def _other_scheme(spec: Spec) -> _Change:
    if spec.scheme == "w8a16":  # only outliers make it lose much, and floats keep the rest
        return _Change("a scheme that copes better with outlying weights", "scheme", "fp8")
    return _Change("a gentler scheme", "scheme", "w8a16")


def _lower_temperature(params: GenerationParams) -> Iterator[_Change]:
    if params.temperature > _LOW_TEMPERATURE:
        yield _Change("a lower temperature", "temperature", _LOW_TEMPERATURE)


def _for_character(
    params: GenerationParams, score: Score | None, own_template: list[_Change]
) -> Iterator[_Change]:
    """The likeliest cure first. Each moves a setting one way, so no advice undoes an earlier."""
    notes = Counter(each.note for each in score.transcripts) if score else Counter()
    common = {note for note, count in notes.items() if count >= _COMMON_DEFECT * notes.total()}
    if common & {EMPTY, RECITES_PERSONA, RECITES_CHAT, STOCK_REPLY}:
        yield from own_template  # it does not see that it is being asked for a reply
    if EMPTY in common and params.min_output_tokens < (least := min(8, params.max_output_tokens)):
        yield _Change("a shortest reply, since many were empty", "min_output_tokens", least)
    if common & {REPEATS, RECITES_PERSONA, RECITES_CHAT} and params.repetition_penalty < 1.15:
        yield _Change("a penalty, since many replies repeat text", "repetition_penalty", 1.15)
    kinds = score.kinds if score else {}
    forgets = min(kinds, key=kinds.__getitem__, default=None) == ProbeKind.RECALL
    if forgets and params.max_input_tokens < _DEFAULTS.max_input_tokens:
        yield _Change("more room for the chat", "max_input_tokens", _DEFAULTS.max_input_tokens)
    yield from _lower_temperature(params)
    yield from own_template
    if params.best_of < _DEFAULTS.best_of and params.temperature > 0:  # greedy samples are alike
        yield _Change("more samples to choose from", "best_of", _DEFAULTS.best_of)
    if params.temperature > 0.1:
        yield _Change("a temperature that is lower still", "temperature", 0.1)


def _command(spec: Spec, submission_id: str, change: _Change, default_reward: str) -> str:
    changed = {change.field: change.value}
    if spec.endpoint:  # only its owner's own file leads to its key
        return shlex.join(["audition", "submit", "FILE", *_flags(changed)])
    if (settings := _settings(spec, default_reward)) is not None:
        source = "@".join(filter(None, (spec.model_repo, spec.revision)))
        command = shlex.join(["audition", "submit", source, *_flags(settings | changed)])
        # A reason is shown without what looks like a path or a secret, and on one line.
        intact = command.isprintable() and without_paths(redact(command)) == command
        if intact and len(command) <= _MAX_COMMAND_LENGTH:
            return command
    file = f"{submission_id}.json"
    save = shlex.join(["audition", "status", submission_id, "--json"])
    # A record has no field for the scheme that was asked for.
    submit = shlex.join(["audition", "submit", file, *_flags(_scheme(spec) | changed)])
    return f"{save} > {shlex.quote(file)} && {submit}"


def _settings(spec: Spec, default_reward: str) -> dict[str, Any] | None:
    """Those that are not the defaults, or None if flags cannot say them or would name a folder."""
    reward = None if spec.reward_repo == default_reward else spec.reward_repo
    formatter = spec.formatter if spec.formatter == AUTO else preset_name(spec.formatter)
    folders = any(is_folder(each or "") for each in (spec.model_repo, spec.base_repo, reward))
    if folders or formatter is None or spec.reward_formatter != Formatter():
        return None
    given = {
        "model_name": spec.model_name,
        "base_repo": spec.base_repo,
        "reward_repo": reward,
        "formatter": None if spec.formatter == Formatter() else formatter,
        **_scheme(spec),
    }
    params = spec.generation_params.model_dump(mode="json", exclude_defaults=True)
    return {name: value for name, value in given.items() if value is not None} | params


def _scheme(spec: Spec) -> dict[str, str]:
    return spec.model_dump(include={"scheme"}, exclude_defaults=True)


def _flags(settings: dict[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if name in GenerationParams.model_fields:
            yield from ("--set", f"{name}={json.dumps(value, separators=(',', ':'))}")
        else:
            yield from (f"--{name.removeprefix('model_').replace('_', '-')}", value)
