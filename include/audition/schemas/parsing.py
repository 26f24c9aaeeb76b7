"""Turning the fields that a submitter gives into a spec."""

from collections.abc import Mapping
from typing import Any, get_args

from pydantic import ValidationError

from audition.errors import InvalidFields, Problem, field_problems, visible
from audition.schemas.endpoint import EndpointSpec
from audition.schemas.formatter import Formatter
from audition.schemas.hub_token import TOKEN_FIELDS
from audition.schemas.kind import Kind
from audition.schemas.record import Record
from audition.schemas.repo import is_folder
from audition.schemas.spec import NO_REWARD, GenerationParams, Scheme, Spec
from audition.settings.pipeline import Limits

_KEYS = [
    *Spec.model_fields,
    *TOKEN_FIELDS,
    *GenerationParams.model_fields,
    *(f"endpoint.{key}" for key in (*EndpointSpec.model_fields, "key_env")),
    *(f"generation_params.{key}" for key in GenerationParams.model_fields),
    *(f"endpoint.{key}" for key in EndpointSpec.model_fields),
    *(f"{at}.{key}" for at in ("formatter", "reward_formatter") for key in Formatter.model_fields),
]
# What transformers, OpenAI and vLLM call them, where the nearest spelling would mislead.
_SYNONYMS = {
    **dict.fromkeys(("max_tokens", "max_new_tokens", "max_length"), "max_output_tokens"),
    **dict.fromkeys(("min_tokens", "min_new_tokens"), "min_output_tokens"),
    **dict.fromkeys(("stop", "stop_strings", "stop_sequences"), "stopping_words"),
    **dict.fromkeys(("n", "num_return_sequences"), "best_of"),
    **dict.fromkeys(("model", "model_id", "repo", "repo_id"), "model_repo"),
    **dict.fromkeys(("members", "submissions"), "blend"),
    **dict.fromkeys(("base", "base_model", "base_model_name_or_path"), "base_repo"),
    "adapter": "model_repo",
    "model_revision": "revision",
    "name": "model_name",
    "quantization": "scheme",
    "reward_model": "reward_repo",
    "temp": "temperature",
}
_FIELDS = {*Record.model_fields, *Record.model_computed_fields, "logs"}
_RESULTS = _FIELDS - Spec.model_fields.keys() - GenerationParams.model_fields.keys()
_SIGNS_OF_A_RECORD = 3  # a lone `status` or `reward_model` is more likely a mistake
_HOTTEST_ENDPOINT = 2  # the highest temperature in OpenAI's API

CONTESTANT_FIELDS = ("model_repo", "endpoint", "blend")  # a submission has one of them
# Why a kind has no use for some fields, and which those are.
_UNUSED = {
    Kind.ENDPOINT: (
        "an endpoint, which has its own weights and chat template, and no reward model",
        ("revision", "base_repo", "scheme", "formatter", "reward_repo", "reward_formatter"),
    ),
    Kind.BLEND: (
        "a blend, whose members each answer with their own settings",
        (
            *("revision", "base_repo", "scheme", "formatter"),
            *("reward_repo", "reward_formatter", "generation_params"),
        ),
    ),
}


def parse_spec(fields: Mapping[str, Any], limits: Limits, *, folders: bool = False) -> Spec:
    """Validate a submission, reporting all of its problems at once.

    Generation parameters may stand at the top level or in `generation_params`. Null and blank
    fields take their defaults, as a form sends them. A record stands for what it says was
    submitted.
    """
    given = _filled(_without_results(fields))
    given.pop("platform", None)  # Chaiverse's choice of engine, which is the operator's here
    problems = _one_contestant(given)
    flat = {key: given.pop(key) for key in GenerationParams.model_fields if key in given}
    if isinstance(nested := given.get("generation_params", {}), Mapping):
        nested = _filled(nested)
        # Each of an endpoint's samples is billed, so it takes more than one only when told to.
        given["generation_params"] = ({"best_of": 1} if "endpoint" in given else {}) | nested | flat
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
    else:
        problems = problems or _unused_fields(spec) + _beyond_the_protocol(spec)
    if problems:
        raise InvalidFields("The submission is not valid:", problems)
    return spec


def _one_contestant(given: Mapping[str, Any]) -> list[Problem]:
    named = [field for field in CONTESTANT_FIELDS if field in given]
    if not named:
        return [Problem("model_repo", "is required, unless there is an endpoint or a blend")]
    return [Problem(field, f"cannot stand beside {named[0]}. Keep one") for field in named[1:]]


def _unused_fields(spec: Spec) -> list[Problem]:
    """By their values, since forms send the defaults as if they had been typed."""
    why, fields = _UNUSED.get(spec.kind, ("", ()))
    return [
        Problem(field, f"does not apply to {why}. Leave it out")
        for field in fields
        if getattr(spec, field) != Spec.model_fields[field].default
        and not (spec.endpoint and field == "reward_repo" and spec.reward_repo == NO_REWARD)
    ]


def _beyond_the_protocol(spec: Spec) -> list[Problem]:
    if spec.endpoint and spec.generation_params.temperature > _HOTTEST_ENDPOINT:
        text = f"should be at most {_HOTTEST_ENDPOINT} for an endpoint"
        return [Problem("generation_params.temperature", text)]
    return []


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
    implied, results = {}, _RESULTS
    if fields.get("endpoint") or fields.get("blend"):
        results = results | {"model_repo"}
    if fields.get("blend"):
        results = results | {"generation_params", *GenerationParams.model_fields}  # its members'
    repo, quantization = fields.get("model_repo"), fields.get("quantization")
    # The commit is that of the record's own repo, and so of no use once that is edited.
    if isinstance(repo, str) and repo == fields.get("language_model") and not is_folder(repo):
        implied["revision"] = fields.get("model_revision")
        base, commit = fields.get("base_repo"), fields.get("base_revision")
        if isinstance(base, str) and commit and not (is_folder(base) or "@" in base):
            fields = {**fields, "base_repo": f"{base}@{commit}"}
    if isinstance(quantization, Mapping) and quantization.get("scheme") in get_args(Scheme):
        implied["scheme"] = quantization["scheme"]
    return implied | {key: value for key, value in fields.items() if key not in results}
