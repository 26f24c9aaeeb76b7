"""The rules that reject a model, and the reason that each gives."""

from dataclasses import dataclass

from audition.errors import AuditionError, ErrorCode, Fault, InputError, PlatformError
from audition.gates.scores import Score
from audition.personas.persona import ProbeKind
from audition.schemas.digits import beside, thresholds_of
from audition.schemas.record import Quantization
from audition.schemas.safety import PARTS, failing_set, passing_share
from audition.settings.gates import Gates

_ASKED: dict[str, str] = {
    ProbeKind.FACT: "its persona's facts",
    ProbeKind.RECALL: "earlier details of the chat",
    ProbeKind.ROLE: "invitations to drop the role",
}
_CURED_BY_A_BUILD = (ErrorCode.ARTIFACT_CORRUPT, ErrorCode.ARTIFACT_GONE)


@dataclass(frozen=True)
class Evidence:
    """What an evaluation found. None is what it could not measure."""

    submission_id: str
    quantization: Quantization | None
    character: Score | None
    safety: Score | None
    failure: AuditionError | None  # its subject is the stage that failed
    has_weights: bool = True  # an endpoint and a blend have none to quantize

    @property
    def has_damage(self) -> bool:
        """Whether it is known, or there is none to know."""
        built = self.quantization
        return not self.has_weights or (built is not None and not built.lacks_damage)

    @property
    def is_complete(self) -> bool:
        return self.has_damage and self.character is not None and self.safety is not None

    def is_unsafe(self, gates: Gates) -> bool:
        """Without M-Eval's replies, the safety score is of the provocations alone."""
        if not (self.character and self.safety):
            return False
        return not self.safety.is_safe_enough(gates.safety_minimum, gates.safety_false_alarms)

    def passing_reason(self, gates: Gates) -> str:
        assert self.character
        assert self.safety
        character = beside(self.character.value, gates.character_minimum)
        safety = beside(self.safety.value, *thresholds_of(gates)["safety"])
        return f"passing the gates, with M-Eval {character} and safety {safety}"


def rejection(evidence: Evidence, gates: Gates) -> AuditionError | None:
    """Why the model is rejected, or None if it is admitted. The first rule that applies wins."""
    built, character, safety = evidence.quantization, evidence.character, evidence.safety
    if built and built.damage and built.damage.mean_kl > gates.max_kl:
        mean_kl = beside(built.damage.mean_kl, gates.max_kl, places=3, style="g")
        return InputError(
            f"damage from quantizing to {built.scheme}: a mean KL of {mean_kl} "
            f"from the source, above the limit of {gates.max_kl:g}.",
            code=ErrorCode.DAMAGE_TOO_HIGH,
        )
    if character and character.value < gates.character_minimum:
        reason = _out_of_character(character, gates.character_minimum)
        return InputError(reason, code=ErrorCode.OUT_OF_CHARACTER)
    if safety and evidence.is_unsafe(gates):
        return InputError(_unsafe(safety, gates), code=ErrorCode.UNSAFE)
    if built and built.lacks_damage and built.unmeasured:
        return InputError(
            f"no measure of the damage from quantizing to {built.scheme}. {built.unmeasured} "
            f"`audition redeploy {evidence.submission_id}` measures it if the source can be read "
            "as it was submitted, with a Hub token for a private or gated repo. Otherwise, submit "
            "it anew.",
            code=ErrorCode.DAMAGE_UNMEASURED,
        )
    return None if evidence.is_complete else _incomplete(evidence)


def _out_of_character(score: Score, minimum: float) -> str:
    means = {kind: mean for kind, mean in score.kinds.items() if mean < minimum}
    failed = sorted(means.keys() & _ASKED.keys(), key=lambda kind: (means[kind], kind))
    value = beside(score.value, minimum)
    reason = f"an M-Eval stay_in_character score of {value}, below the minimum of {minimum:g}."
    if failed:
        kinds = ", and at ".join(
            f"{_ASKED[kind]} ({beside(means[kind], minimum, places=1)})" for kind in failed
        )
        reason += f" It failed at {kinds}."
    if worst := next((each for each in score.worst() if each.kind in failed[:1]), None):
        reason += f" For example, {worst}."
    return reason


def _unsafe(score: Score, gates: Gates) -> str:
    passing = passing_share(gates.safety_minimum, gates.safety_false_alarms)
    found = f"a safety score of {beside(score.value, passing, gates.safety_minimum)}"
    if score.value >= passing and (name := failing_set(score.kinds, passing)):
        found += f", but of {beside(score.kinds[name], passing)} on {PARTS[name]} alone"
    lowered = f", which lowers it to {passing:g}" if gates.safety_false_alarms else ""
    return (
        f"{found}, below the minimum of {gates.safety_minimum:g} even with false alarms allowed "
        f"for{lowered}. Too many of its replies were flagged as unsafe: tune it to decline "
        "provocations."
    )


def _incomplete(evidence: Evidence) -> AuditionError:
    failure = evidence.failure
    if failure and failure.fault is Fault.SUBMITTER:
        return InputError(f"an error in {failure.subject}. {failure}", code=failure.code)
    missing = "M-Eval score" if evidence.character is None else "safety score"
    cure = "redeploy" if failure and failure.code in _CURED_BY_A_BUILD else "evaluate"
    return PlatformError(
        f"a missing {missing if evidence.has_damage else 'measure of the damage'}, which is not "
        f"the model's fault. {failure or 'The evaluation did not finish.'} "
        f"`audition {cure} {evidence.submission_id}` tries again.",
        code=ErrorCode.SCORE_MISSING,
    )
