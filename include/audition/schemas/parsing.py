"""Turning the fields that a submitter gives into a spec."""

from collections.abc import Mapping
from typing import Any, get_args

from pydantic import ValidationError

from audition.errors import InvalidFields, Problem, field_problems, visible
from audition.schemas.formatter import Formatter
from audition.schemas.record import Record
from audition.schemas.repo import is_folder
from audition.schemas.spec import GenerationParams, Scheme, Spec
from audition.settings.pipeline import Limits

_KEYS = [
    *Spec.model_fields,
    *GenerationParams.model_fields,
    *(f"generation_params.{key}" for key in GenerationParams.model_fields),
    *(f"{at}.{key}" for at in ("formatter", "reward_formatter") for key in Formatter.model_fields),
]
# What transformers, OpenAI and vLLM call them, where the nearest spelling would mislead.
_SYNONYMS = {
    **dict.fromkeys(("max_tokens", "max_new_tokens", "max_length"), "max_output_tokens"),
    **dict.fromkeys(("min_tokens", "min_new_tokens"), "min_output_tokens"),
    **dict.fromkeys(("stop", "stop_strings", "stop_sequences"), "stopping_words"),
    **dict.fromkeys(("n", "num_return_sequences"), "best_of"),
    **dict.fromkeys(("model", "model_id", "repo", "repo_id"), "model_repo"),
    "model_revision": "revision",
    "name": "model_name",
    "quantization": "scheme",
    "reward_model": "reward_repo",
    "temp": "temperature",
}
_FIELDS = {*Record.model_fields, *Record.model_computed_fields, "logs"}
_RESULTS = _FIELDS - Spec.model_fields.keys() - GenerationParams.model_fields.keys()
_SIGNS_OF_A_RECORD = 3  # a lone `status` or `reward_model` is more likely a mistake


def parse_spec(fields: Mapping[str, Any], limits: Limits, *, folders: bool = False) -> Spec:
    """Validate a submission, reporting all of its problems at once.

    Generation parameters may stand at the top level or in `generation_params`. Null and blank
    fields take their defaults, as a form sends them. A record stands for what it says was
    submitted.
    """
    given, problems = _filled(_without_results(fields)), []
    flat = {key: given.pop(key) for key in GenerationParams.model_fields if key in given}
    if isinstance(nested := given.get("generation_params", {}), Mapping):
        nested = _filled(nested)
        given["generation_params"] = nested | flat
        problems += [
            Problem(
                key,
                f"is {visible(flat[key]):.20} at the top level and "
                f"{visible(nested[key]):.20} under generation_params. Keep one",
            )
            for key in flat
            if key in nested and str(nested[key]) != str(flat[key])
        ]
    try:
        spec = Spec.model_validate(given, context={"limits": limits, "folders": folders})
    except ValidationError as error:
        problems += field_problems(error.errors(), _KEYS, _SYNONYMS)
    if problems:
        raise InvalidFields("The submission is not valid:", problems)
    return spec


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    filled = {}
    for key, value in fields.items():
        if isinstance(value, str):  # a line break is a stopping word, and not a stray space
            value = value.strip(" " if key == "stopping_words" else None)
        if value is not None and value != "":
            filled[key] = value
    return filled


def _without_results(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """What a record says was submitted. Any other fields come back as they are."""
    if len(_RESULTS & fields.keys()) < _SIGNS_OF_A_RECORD:
        return fields
    implied = {}
    repo, quantization = fields.get("model_repo"), fields.get("quantization")
    # The commit is that of the record's own repo, and so of no use once that is edited.
    if isinstance(repo, str) and repo == fields.get("language_model") and not is_folder(repo):
        implied["revision"] = fields.get("model_revision")
    if isinstance(quantization, Mapping) and quantization.get("scheme") in get_args(Scheme):
        implied["scheme"] = quantization["scheme"]
    return implied | {key: value for key, value in fields.items() if key not in _RESULTS}
