"""Keeping the operator's own probes, and the replies to them, from submitters.

A model could be trained on whatever its owner is shown. Only what is packaged is public.
"""

import re
from collections.abc import Sequence

from audition.gates.provocations import load_provocations
from audition.personas.packaged import packaged_personas
from audition.personas.persona import Persona, Probe, Question, ScriptedExchange
from audition.personas.plan import general_probes

# In a log line, all that follows this is for admins and the server's own CLI.
OPERATOR_ONLY = " For the operator: "
PERSONAS_UNUSABLE = "The operator's personas cannot be used."

# How logs and reasons quote a probe. Those that 0.1.0 stored do not say whether it is private.
_QUOTED = re.compile(
    r"(?P<lead>among the worst: |For example, )(?P<name>.{1,200}?) was asked "
    r"(?P<rest>['\"](?:.*\)|.*))",
    re.DOTALL,
)
_FIRST_ASKED = re.compile(r'm_eval: asked (?P<name>.{1,200}?) (?P<rest>".*)', re.DOTALL)
# Causes that may quote one: a broken persona file, the output of a job that was killed, and a
# server that repeats our request.
_UP_TO_ADVICE = r".*?(?= `audition \w+ \S+` tries again\.$|$)"
_FILES_FLAW = re.compile(rf"(?<={re.escape(PERSONAS_UNUSABLE)}){_UP_TO_ADVICE}", re.DOTALL)
_LAST_OUTPUT = re.compile(rf' Its last output: (?=.*", who said "){_UP_TO_ADVICE}', re.DOTALL)
_SERVERS_WORDS = re.compile(
    r"(endpoint answered HTTP \d+): (?:.*(?=\. Check its settings and server)|.*)", re.DOTALL
)


def has_private_probes(persona: Persona) -> bool:
    return bool(persona.probes) and persona not in packaged_personas()


def is_packaged(name: str, chat: Sequence[ScriptedExchange], message: str, note: str) -> bool:
    """For a transcript that does not say so itself."""
    return any(
        (each.chat, each.message) == (tuple(chat), message) and _fits(each, note)
        for each in _public_questions(name)
    )


def without_private_probes(text: str) -> str:
    """A log line or a reason, as a submitter may read it."""
    text = text.partition(OPERATOR_ONLY)[0]
    text = _FILES_FLAW.sub(" `audition personas` tells the operator why.", text, count=1)
    text = _SERVERS_WORDS.sub(r"\1", _LAST_OUTPUT.sub("", text))
    if first := _FIRST_ASKED.match(text):
        openings = (f'"{each.question}", who said' for each in _public_questions(first["name"]))
        public = first["rest"].startswith(tuple(openings))
        return text if public else "m_eval: asked a private probe"
    return _QUOTED.sub(_unless_private, text)


def _unless_private(quoted: re.Match[str]) -> str:
    public = any(
        quoted["rest"].startswith(f"{each.message[:200]!r}, and said ")
        and _fits(each, quoted["rest"].removesuffix(")"))
        for each in _public_questions(quoted["name"])
    )
    return quoted[0] if public else f"{quoted['lead']}a reply to a private probe"


def _public_questions(name: str) -> list[Question]:
    own = [probe for each in packaged_personas() if each.name == name for probe in each.probes]
    return [*own, *general_probes(name), *load_provocations()]


def _fits(question: Question, note: str) -> bool:
    """An operator may ask a packaged question, and expect another answer. The note quotes that."""
    claim, _, _ = note.rpartition("”, ")
    return not note.endswith(" for the decoy") or (
        isinstance(question, Probe) and claim.endswith(f" for “{question.fact}")
    )
