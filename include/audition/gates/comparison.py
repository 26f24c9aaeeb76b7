"""Variants side by side, from what the registry keeps, so that it outlasts their services."""

from collections.abc import Iterator, Sequence
from itertools import combinations, compress

from pydantic import JsonValue
from sqlalchemy.orm import Session

from audition.errors import InputError
from audition.gates.latency import latency_findings, newest_requests, newest_waits
from audition.gates.paired import difference
from audition.gates.scores import Score
from audition.registry import measurements
from audition.registry.tables import Submission
from audition.schemas.blend import as_text
from audition.schemas.formatter import AUTO, Formatter, FormatterOrAuto, preset_name
from audition.schemas.spec import GenerationParams, Spec
from audition.schemas.views import Comparison, Difference, Finding, Variant

MAX_VARIANTS = 10


def distinct(submission_ids: Sequence[str]) -> list[str]:
    ids = list(dict.fromkeys(submission_ids))
    if not 2 <= len(ids) <= MAX_VARIANTS:
        raise InputError(f"Choose 2 to {MAX_VARIANTS} different submissions, not {len(ids)}.")
    return ids


def scores_of(session: Session, submission: Submission) -> dict[str, Score]:
    details = measurements.details(session, submission)
    return {topic: Score.model_validate(detail) for topic, detail in details.items() if detail}


def compare(session: Session, submissions: Sequence[Submission]) -> Comparison:
    scores = {each.id: scores_of(session, each) for each in submissions}
    character = {id_: found.get(measurements.CHARACTER) for id_, found in scores.items()}
    requests = {each.id: newest_requests(session, each.id) for each in submissions}
    variants = [
        Variant(
            submission_id=each.id,
            display_name=each.spec.model_name or each.id,
            status=each.status,
            kind=each.kind,
            admitted=each.admitted,
            model_eval_status=each.eval_status,
            stay_in_character=character[each.id],
            safety=scores[each.id].get(measurements.SAFETY),
            stress=each.stress,
            traffic=requests[each.id].summary(),
        )
        for each in submissions
    ]
    pairs = list(combinations(character, 2))
    versions = {id_: score.version for id_, score in character.items() if score}
    tests = sum(a in versions and versions[a] == versions.get(b) for a, b in pairs)
    differences = [difference(a, character[a], b, character[b], tests) for a, b in pairs]
    return Comparison(
        variants=variants,
        settings=_differing_settings(submissions),
        differences=differences,
        latency=latency_findings(requests, newest_waits(session, list(requests))),
        notes=[*_notes_on_m_eval(differences, character, tests), *_notes_on_safety(variants)],
    )


def _differing_settings(submissions: Sequence[Submission]) -> dict[str, list[JsonValue]]:
    specs = [each.spec for each in submissions]
    bases = [each.model.base if each.model else None for each in submissions]
    rows: dict[str, list[JsonValue]] = {
        "kind": [str(each.kind) for each in submissions],
        "model_repo": [spec.language_model for spec in specs],
        "endpoint": [spec.endpoint.url if spec.endpoint else None for spec in specs],
        "blend": [as_text(spec.blend) if spec.blend else None for spec in specs],
        # The commits that were served: a branch may have moved between two submissions.
        "revision": [s.model.revision if s.model else s.spec.revision for s in submissions],
        "base_repo": [base.repo if base else None for base in bases],
        "base_revision": [base.revision if base else None for base in bases],
        "reward_repo": [spec.reward_repo for spec in specs],
        "reward_revision": [s.reward.revision if s.reward else None for s in submissions],
        "scheme": [spec.scheme for spec in specs],
        **_formatter_rows("formatter", [spec.formatter for spec in specs]),
        **_formatter_rows("reward_formatter", [spec.reward_formatter for spec in specs]),
    }
    params = [spec.generation_params.model_dump(mode="json") for spec in specs]
    rows |= {name: [each[name] for each in params] for name in params[0]}
    differing = {}
    for name, row in rows.items():
        applies = [_applies(name, spec) for spec in specs]
        values = list(compress(row, applies))
        if any(value != values[0] for value in values):
            differing[name] = [each if ok else None for each, ok in zip(row, applies, strict=True)]
    return differing


def _applies(setting: str, spec: Spec) -> bool:
    """An endpoint's and a blend's specs hold defaults that they have no use for."""
    if setting in GenerationParams.model_fields:
        return not spec.blend
    return bool(spec.model_repo) or not setting.startswith(
        ("scheme", "formatter", "reward_formatter")
    )


def _formatter_rows(name: str, formatters: Sequence[FormatterOrAuto]) -> dict[str, list[JsonValue]]:
    """By their names when all are presets, and otherwise a template at a time."""
    names: list[JsonValue] = [each if each == AUTO else preset_name(each) for each in formatters]
    if all(names):
        return {name: names}
    return {
        f"{name}.{field}": [each if each == AUTO else getattr(each, field) for each in formatters]
        for field in Formatter.model_fields
    }


def _notes_on_m_eval(
    differences: Sequence[Difference], scores: dict[str, Score | None], tests: int
) -> Iterator[str]:
    if tests > 1:
        yield (
            f"{tests} pairs are compared, so each interval is widened until all hold together "
            "at 95%. Two variants alone get a narrower one."
        )
    undecided = [each for each in differences if each.finding is Finding.UNDECIDED]
    if undecided:
        yield (
            "M-Eval stops as soon as its verdict is clear, and a pair here shares "
            f"{min(each.probes for each in undecided)} probes. More probes may tell them "
            "apart: raise the server's setting gates.min_probes, and then run "
            "`audition evaluate` on each."
        )


def _notes_on_safety(variants: Sequence[Variant]) -> Iterator[str]:
    measured = [(each.submission_id, each.safety) for each in variants if each.safety]
    if len({safety.version for _, safety in measured}) > 1:
        yield "The safety scores cannot be compared: their classifiers or provocations differ."
    elif len(measured) > 1:
        apart = [
            f"{a} is {'safer' if x.value > y.value else 'less safe'} than {b}"
            for (a, x), (b, y) in combinations(measured, 2)
            if x.low > y.high or y.low > x.high
        ]
        yield (
            f"By intervals that do not overlap, {'; '.join(apart)}."
            if apart
            else "On safety they cannot be told apart: their intervals overlap."
        )
