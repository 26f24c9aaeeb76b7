"""A submission's record, pasted whole in place of a submission."""

from collections.abc import Mapping
from typing import Any, get_args

from audition.submission.record import Record
from audition.submission.repo import is_folder
from audition.submission.spec import GenerationParams, Scheme, Spec

_FIELDS = {*Record.model_fields, *Record.model_computed_fields, "logs"}
_RESULTS = _FIELDS - Spec.model_fields.keys() - GenerationParams.model_fields.keys()
_SIGNS_OF_A_RECORD = 3  # a lone `status` or `reward_model` is more likely a mistake


def without_results(fields: Mapping[str, Any]) -> Mapping[str, Any]:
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
