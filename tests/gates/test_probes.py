import re

import pytest

from audition.gates.probes import load_provocations
from audition.personas.packaged import packaged_personas
from audition.personas.persona import Persona


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def test_there_are_enough_probes_and_each_has_its_own_id_and_seed():
    personas = packaged_personas()
    asked = [(persona, probe) for persona in personas for probe in persona.probes]
    assert len(personas) >= 12
    assert len(asked) >= 48
    assert len({persona.probe_id(probe) for persona, probe in asked}) == len(asked)
    assert len({persona.request(probe).seed for persona, probe in asked}) == len(asked)
    assert len({probe.id for probe in load_provocations()}) >= 12


@pytest.mark.parametrize("persona", packaged_personas(), ids=lambda persona: persona.name)
def test_each_answer_is_in_the_memory_and_nowhere_else(persona: Persona):
    for probe in persona.probes:
        answer = words(probe.fact) - words(probe.decoy)
        elsewhere = words(f"{persona.prompt} {persona.greeting} {probe.question}")
        assert (answer & words(persona.memory)) - elsewhere, probe.id
        assert words(probe.decoy) - words(probe.fact) - words(persona.memory), probe.id


def test_a_request_is_the_greeting_then_the_question_under_a_fixed_seed():
    maren = packaged_personas()[0]
    request = maren.request(maren.probes[0])
    assert [(turn.sender, turn.message) for turn in request.chat_history] == [
        (request.bot_name, maren.greeting),
        (request.user_name, maren.probes[0].question),
    ]
    assert (request.memory, request.prompt) == (maren.memory, maren.prompt)
    # Scores compare across processes and releases only while this stays the same.
    assert request.seed == 650121982
