"""A submission file's list: all of it is checked before any of it starts."""

from collections import defaultdict
from typing import NamedTuple

from audition.cli.backends import Secrets, StartedRun, Submissions
from audition.cli.endpoint_keys import with_key_apart
from audition.cli.output import say
from audition.cli.source import SubmissionSource
from audition.errors import AuditionError, InputError, error_for
from audition.schemas.hub_token import take_hub_token
from audition.schemas.record import Preflight
from audition.schemas.spec import Spec


class CheckedVariant(NamedTuple):
    label: str
    spec: Spec
    found: Preflight
    secrets: Secrets


def parse_entry(
    backend: Submissions, source: SubmissionSource, index: int = 0
) -> tuple[Spec, Secrets]:
    """A file may be a stranger's, so it is said where an endpoint's key goes."""
    fields, hub_token = take_hub_token(source.fields(source.entries[index]))
    rest, key = with_key_apart(fields)
    spec = backend.parse(rest)
    if key and spec.endpoint:
        say(f"The key in {fields['endpoint']['key_env']} is sent to {spec.endpoint.url}.", "dim")
    return spec, Secrets(key, hub_token)


def check_all(
    backend: Submissions,
    source: SubmissionSource,
    room: int | None = None,
    today: int | None = None,
) -> list[CheckedVariant]:
    """Every entry with its preflight, or one error that names each entry's problems.

    `room` is what the quota has left, and `today` what a competition's daily limit has.
    """
    variants = []
    refused = defaultdict(list)  # by message, since entries that share a mistake are common
    for index in range(len(source.entries)):
        try:
            spec, secrets = parse_entry(backend, source, index)
            found = backend.check(spec, secrets)
            variants.append(CheckedVariant(source.label(index), spec, found, secrets))
        except InputError as error:
            refused[str(error)].append(source.label(index))
    total, lines = len(source.entries), []
    if refused:
        lines.append(
            f"{source.name}: {total - len(variants)} of {total} refused, so nothing starts."
        )
    for message, labels in refused.items():
        whose = "Every entry" if len(labels) == total > 1 else ", ".join(labels)
        lines.append(f"{whose}: {message}")
    if len(baselines := [label for label, spec, *_ in variants if spec.baseline]) > 1:
        lines.append(f"{', '.join(baselines)}: only one can be the baseline, so nothing starts.")
    if room is not None and total > room:
        lines.append(
            f"{source.name} lists {total}, and your quota of live submissions has room for {room}, "
            "so nothing starts. Deactivate some, or shorten the list."
        )
    if today is not None and (entries := len(variants) - len(baselines)) > today:
        lines.append(
            f"{source.name} lists {entries}, and the competition allows you {today} more today, so "
            "nothing starts. Shorten the list, or wait for midnight in UTC."
        )
    if lines:
        raise InputError("\n".join(lines))
    _warn_of_twins(variants)
    return variants


def start_all(backend: Submissions, source: SubmissionSource) -> list[StartedRun]:
    runs: list[StartedRun] = []
    variants = check_all(backend, source, backend.quota_left(), backend.entries_left())
    for label, spec, _, secrets in variants:
        try:
            runs.append(backend.submit(spec, secrets))
        except AuditionError as error:
            message = f"{label} did not start: {error}\n{_what_started(runs)}"
            raise error_for(error.fault, message, error.code) from None
        except KeyboardInterrupt:
            say(f"Interrupted at {label}, which `audition status` lists if it started.")
            say(_what_started(runs))
            raise
        say(f"{label} is {runs[-1].submission_id}")
    return runs


def _what_started(runs: list[StartedRun]) -> str:
    if not runs:
        return "No other entry was started."
    ids = ", ".join(run.submission_id for run in runs)
    return f"Those before it had started, and carry on: {ids}. None after it was started."


def _warn_of_twins(variants: list[CheckedVariant]) -> None:
    """As when a flag overrides the one setting that told them apart."""
    first: dict[str, str] = {}
    for label, spec, *_ in variants:
        twin = first.setdefault(spec.model_dump_json(exclude={"model_name"}), label)
        if twin != label:
            say(f"Warning: {label} has the same settings as {twin}.", "yellow")
