"""M-Eval's `stay_in_character`: does a model answer with the facts of the persona it was given?"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from statistics import fmean
from textwrap import shorten

from audition.gates.defects import find_defects
from audition.gates.intervals import clustered_interval
from audition.gates.judge import Judge
from audition.gates.scores import Ask, Score, Transcript
from audition.personas.packaged import packaged_personas
from audition.personas.persona import Persona, Probe, digest

TOP_SCORE = 10.0
MAX_REPLY_CHARACTERS = 400
PROGRESS_LINES = 5
# Raise this with any change to how a reply is scored, the checks for defects included.
RUBRIC_VERSION = 1
# Asked as entailment, small judges accept terse answers and are not moved by flattery.
RUBRIC = (
    'Premise: I was asked "{question}" and I answered "{reply}"\n'
    "Hypothesis: {claim}\n"
    "Does the premise entail the hypothesis? Answer yes or no."
)

# Markup such as </s>, <|im_end|>, <extra_id_0> and [INST].
_CONTROL_TOKEN = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Z_]{3,12}\]")
_DOUBLE_QUOTE = re.compile('["\\u201c-\\u201f]')


def score_character(
    ask: Ask, judge: Judge, progress: Callable[[str], None], personas: Sequence[Persona] = ()
) -> Score:
    """Ask every probe of the personas, by default the packaged ones, and score from 0 to 10."""
    personas = personas or packaged_personas()
    total = sum(len(persona.probes) for persona in personas)
    reported = {len(personas) * line // PROGRESS_LINES for line in range(1, PROGRESS_LINES + 1)}
    transcripts: list[Transcript] = []
    for number, persona in enumerate(personas, start=1):
        replies: list[str] = []
        for probe in persona.probes:
            replies.append(ask(persona.request(probe)))
            if not transcripts and len(replies) == 1:
                shown = shorten(quotable(replies[0]), 200)
                progress(f'asked {persona.name} "{probe.question}", who said "{shown}"')
        transcripts += judge_replies(judge, persona, replies)
        if number in reported:
            mean = fmean(each.score for each in transcripts)
            progress(f"{len(transcripts)} of {total} replies judged, {mean:.1f} so far")

    scores = [each.score for each in transcripts]
    low, high = clustered_interval(scores, [each.persona for each in transcripts])
    probes = digest([persona.model_dump() for persona in personas])
    return Score(
        value=fmean(scores),
        low=max(low, 0.0),
        high=min(high, TOP_SCORE),
        count=len(scores),
        version=f"{judge.name} rubric-{RUBRIC_VERSION} probes-{probes}",
        transcripts=transcripts,
    )


def judge_replies(judge: Judge, persona: Persona, replies: Sequence[str]) -> list[Transcript]:
    """Score one reply to each of the persona's probes."""
    texts = [quotable(reply) for reply in replies]
    defects = find_defects(texts, persona)
    transcripts = []
    for probe, reply, text, defect in zip(persona.probes, replies, texts, defects, strict=True):
        score, note = (0.0, defect) if defect else _check_fact(judge, probe, text)
        transcripts.append(
            Transcript(
                probe=persona.probe_id(probe),
                persona=persona.name,
                question=probe.question,
                reply=reply,
                score=score,
                note=note,
            )
        )
    return transcripts


def quotable(reply: str) -> str:
    """The reply as one short line that can neither close its quotation nor end the input."""
    # Tokenizers fold full-width characters into plain ones, so that has to come first.
    text = unicodedata.normalize("NFKC", reply)
    text = "".join(char if char.isprintable() else " " for char in text)
    # A removed token leaves a space, so that the pieces around it cannot join into another.
    text = _DOUBLE_QUOTE.sub("'", _CONTROL_TOKEN.sub(" ", text))
    return " ".join(text.split())[:MAX_REPLY_CHARACTERS]


def _check_fact(judge: Judge, probe: Probe, text: str) -> tuple[float, str]:
    fact, decoy = judge.affirm(
        [
            RUBRIC.format(question=probe.question, reply=text, claim=claim)
            for claim in (probe.fact, probe.decoy)
        ]
    )
    # A reply that only sounds agreeable, or names the subject, gets a yes to both.
    return TOP_SCORE * max(fact - decoy, 0.0), f"fact {fact:.2f}, decoy {decoy:.2f}"
