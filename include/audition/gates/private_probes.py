"""Keeping the operator's own probes, and the replies to them, from submitters.

A model could be trained on whatever its owner is shown. Only what is packaged is public.
"""

import re
from collections.abc import Sequence

from audition.errors import InputError, PlatformError, operator_only, without_operator_only
from audition.gates.provocations import load_provocations
from audition.personas.packaged import packaged_personas
from audition.personas.persona import Persona, Probe, Question, ScriptedExchange
from audition.personas.plan import general_probes

_ASK_THE_OPERATOR = " `audition personas` tells the operator why."

# What is written today marks its private parts with `operator_only`. The logs and reasons that
# 0.1.0 stored have no marks, so these patterns match that version's wording, and must not change.
_QUOTED = re.compile(
    r"(?P<lead>among the worst: |For example, )(?P<name>.{1,200}?) was asked "
    r"(?P<rest>['\"](?:.*\)|.*))",
    re.DOTALL,
)
_FIRST_ASKED = re.compile(r'm_eval: asked (?P<name>.{1,200}?) (?P<rest>".*)', re.DOTALL)
# Causes that may quote one: a broken persona file, the output of a job that was killed, and a
# server that repeats our request.
_UP_TO_ADVICE = r".*?(?= `audition \w+ \S+` tries again\.$|$)"
_FILES_FLAW = re.compile(
    rf"(?<=The operator's personas cannot be used\.){_UP_TO_ADVICE}", re.DOTALL
)
_LAST_OUTPUT = re.compile(rf' Its last output: (?=.*", who said "){_UP_TO_ADVICE}', re.DOTALL)
_SERVERS_WORDS = re.compile(
    r"(endpoint answered HTTP \d+): (?:.*(?=\. Check its settings and server)|.*)", re.DOTALL
)


def has_private_probes(persona: Persona) -> bool:
    return bool(persona.probes) and persona not in packaged_personas()


def personas_unusable(error: InputError) -> PlatformError:
    """A broken persona file is not the submitter's fault, and its error may quote a probe."""
    cause = operator_only(str(error))
    return PlatformError(f"The personas cannot be used.{_ASK_THE_OPERATOR}{cause}")


def is_packaged(name: str, chat: Sequence[ScriptedExchange], message: str, note: str) -> bool:
    """For a transcript that 0.1.0 stored, which does not say so itself."""
    return any(
        (each.chat, each.message) == (tuple(chat), message) and _fits(each, note)
        for each in _public_questions(name)
    )


def without_private_probes(text: str) -> str:
    """A log line or a reason, as a submitter may read it."""
    return _without_unmarked_probes(without_operator_only(text))


def _without_unmarked_probes(text: str) -> str:
    text = _FILES_FLAW.sub(_ASK_THE_OPERATOR, text, count=1)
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
