"""The job that scores how well a model stays in character."""

import logging
from typing import Literal

from pydantic import RootModel

from audition.gates.scores import Score
from audition.jobs.job import GateJob
from audition.settings.gates import JudgeEndpoint

log = logging.getLogger(__name__)


class Scores(RootModel[dict[str, Score]]):
    """By topic."""


class MEvalJob(GateJob[Scores]):
    kind: Literal["m_eval"] = "m_eval"
    endpoint: JudgeEndpoint

    def run(self) -> Scores:
        from audition.gates.m_eval import MEval
        from audition.gates.topics import CHARACTER
        from audition.judges.judge import load_judge

        log.info("loading the judge")
        m_eval = MEval(load_judge(self.gates, self.endpoint), self.personas, self.gates, log.info)
        scores = {CHARACTER: m_eval.score_character(self.ask())}
        return Scores(scores | (m_eval.score_other_topics() if self.endpoint.url else {}))
