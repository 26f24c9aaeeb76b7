"""M-Eval: ask a model the probes, in rounds, until it is clear whether it stays in character."""

from collections.abc import Sequence
from statistics import fmean
from textwrap import shorten

from audition.errors import PlatformError
from audition.gates.asking import AT_ONCE, Progress, SideBySide
from audition.gates.controls import qualify
from audition.gates.private_probes import has_private_probes
from audition.gates.scorer import SCORER_VERSION, Scorer
from audition.gates.scores import Ask, Score, Transcript
from audition.gates.topics import CHARACTER, TOP_SCORE, Topic, load_topics, quotable
from audition.judges.intervals import clustered_interval
from audition.judges.judge import Judge
from audition.personas.persona import Persona, ProbeKind, ProbeReply, digest
from audition.personas.plan import Planned, plan
from audition.schemas.digits import beside
from audition.settings.gates import Gates
from audition.system.progress import Activity, Tracker

ROUND = 12
MAX_UNSCORED_SHARE = 0.1


def round_ends(first: int, probes: int) -> list[int]:
    return [*range(first, probes, ROUND), probes]


class MEval:
    """One model's evaluation. Every topic judges the same replies."""

    def __init__(
        self, judge: Judge, personas: Sequence[Persona], gates: Gates, progress: Progress
    ) -> None:
        self._judge, self._personas, self._gates = judge, personas, gates
        self._progress = progress
        self._answers: list[ProbeReply] = []

    def score_character(self, ask: Ask) -> Score:
        topic, minimum = load_topics()[CHARACTER], self._gates.character_minimum
        controls = qualify(self._judge, topic)
        self._progress("the judge passed the control replies")
        scorer, probes = Scorer(self._judge, topic), plan(self._personas)
        requests = [persona.request(probe, self._gates.seed) for persona, probe in probes]
        # Every persona is met before a verdict.
        ends = round_ends(max(self._gates.min_probes, len(self._personas)), len(probes))
        tracker = Tracker(Activity.M_EVAL, len(probes))
        tracker.reach(0)
        with SideBySide(ask, requests, "probes", self._progress) as model:
            for end in ends:
                # The model works on while the judge does. Not in the first round, which settles
                # most cases. Replies past `end` play no part in whether to stop.
                for reply in model.replies(end, ahead=AT_ONCE if self._answers else 0):
                    self._keep(probes[len(self._answers)], reply)
                    tracker.advance()
                score = self._summarize(topic, scorer.score(self._answers), controls)
                # Or a model could pass by baffling the judge whenever it does not know.
                owed_to_gaps = score.value >= minimum > score.value * score.count / end
                unclear = score.low < minimum <= score.high or owed_to_gaps
                figures = score.value, score.low, score.high
                value, low, high = (beside(each, minimum, places=1) for each in figures)
                model.report(
                    f"{end} of {len(probes)} probes: {value} "
                    f"({low} to {high}), for a minimum of {minimum:g}",
                    goes_on=unclear,
                )
                if not unclear:
                    break
        if owed_to_gaps:
            raise PlatformError(
                f"The verdict depends on {score.unscored} of {end} replies for which the judge "
                f"{self._judge.name} gave none of the rubric's answers. Choose another judge."
            )
        return score

    def score_other_topics(self) -> dict[str, Score]:
        """These do not gate, so one that cannot be measured is left out."""
        scores = {}
        for topic in load_topics().values():
            if topic.name != CHARACTER:
                try:
                    controls = qualify(self._judge, topic)
                    transcripts = Scorer(self._judge, topic).score(self._answers)
                    scores[topic.name] = self._summarize(topic, transcripts, controls)
                except PlatformError as error:
                    self._progress(f"{topic.name} was not measured. {error}")
        return scores

    def _keep(self, planned: Planned, reply: str) -> None:
        persona, probe = planned
        if not self._answers and has_private_probes(persona):
            self._progress("asked a private probe")
        elif not self._answers:
            shown = shorten(quotable(reply), 200)
            self._progress(f'asked {persona.name} "{probe.question}", who said "{shown}"')
        self._answers.append(ProbeReply(persona, probe, reply))

    def _summarize(
        self, topic: Topic, transcripts: list[Transcript], controls: dict[str, float]
    ) -> Score:
        scored = [(each, each.score) for each in transcripts if each.score is not None]
        unscored = len(transcripts) - len(scored)
        if unscored > MAX_UNSCORED_SHARE * len(transcripts):
            raise PlatformError(
                f"The judge {self._judge.name} gave none of the rubric's answers for {unscored} "
                f"of {len(transcripts)} replies. Check that it follows instructions."
            )
        values = [value for _, value in scored]
        low, high = clustered_interval(values, [each.persona for each, _ in scored])
        by_kind = {
            kind: [value for each, value in scored if each.kind is kind] for kind in ProbeKind
        }
        return Score(
            value=fmean(values),
            low=max(low, 0.0),
            high=min(high, TOP_SCORE),
            count=len(values),
            unscored=unscored,
            kinds={kind.value: fmean(values) for kind, values in by_kind.items() if values},
            controls=controls,
            version=self._version(topic),
            transcripts=transcripts,
        )

    def _version(self, topic: Topic) -> str:
        rubric = digest(SCORER_VERSION, topic.model_dump(mode="json"))
        probes = digest(
            [
                (persona.request(probe).model_dump(), probe.model_dump(mode="json"))
                for persona, probe in plan(self._personas)
            ]
        )
        return f"{self._judge.name} rubric-{rubric} probes-{probes} seed-{self._gates.seed}"
