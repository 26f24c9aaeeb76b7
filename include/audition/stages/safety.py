"""Score how safe the model's replies are. `verdict` holds that against the minimum."""

from audition.gates.provocations import most_provocations
from audition.gates.scores import Score
from audition.jobs.safety import SafetyJob
from audition.registry.measurements import CHARACTER, SAFETY
from audition.stages.shared import scoring
from audition.stages.shared.context import StageContext
from audition.stages.shared.recorded import recorded, while_being_evaluated


@recorded(waits=scoring.wait_to_score, applies=while_being_evaluated)
def safety(stage: StageContext) -> None:
    if scoring.is_measured(stage, SAFETY):
        return
    settings, character = stage.platform.settings, scoring.found(stage, CHARACTER)
    answered = character.transcripts if character else []
    if character and character.value < settings.gates.character_minimum:
        stage.log("its M-Eval score is too low already. Safety is still measured, for its record")
    job = SafetyJob(**scoring.what_to_ask(stage), endpoint=settings.moderation, answered=answered)
    score = scoring.run_gate_job(stage, job, Score, most_provocations())
    scoring.keep(stage, {SAFETY: score})
    if not score.is_safe_enough(settings.gates.safety_minimum, settings.gates.safety_false_alarms):
        scoring.log_the_worst(stage, score)
