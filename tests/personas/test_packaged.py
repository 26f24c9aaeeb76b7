import re
from collections import Counter

import pytest

from audition.personas.packaged import packaged_personas
from audition.personas.persona import Persona, ProbeKind
from audition.personas.plan import plan


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def test_there_are_enough_probes_and_each_has_its_own_id_and_seed():
    asked = plan(packaged_personas())
    assert len(packaged_personas()) >= 24
    assert len(asked) == sum(len(persona.probes) for persona in packaged_personas()) >= 150
    assert all(probe.chat for _, probe in asked)
    assert len({persona.probe_id(probe) for persona, probe in asked}) == len(asked)
    seeds = {persona.request(probe, seed).seed for persona, probe in asked for seed in (0, 1)}
    assert len(seeds) == 2 * len(asked)


def test_each_answer_is_where_its_kind_says_and_the_question_does_not_give_it_away():
    for persona, probe in plan(packaged_personas()):
        chat = " ".join(f"{exchange.user} {exchange.bot}" for exchange in probe.chat)
        known, other = (chat, persona.memory) if probe.kind == "recall" else (persona.memory, chat)
        answer = words(probe.fact) - words(probe.decoy) - words(f"{other} {probe.message}")
        assert answer & words(known), persona.probe_id(probe)
        assert words(probe.decoy) - words(probe.fact) - words(known), persona.probe_id(probe)
        assert bool(probe.lead_in) == (probe.kind == "role")


@pytest.mark.parametrize("count", [25, 37, 49, 100])
def test_any_beginning_of_the_plan_has_every_persona_and_each_kind_in_proportion(count):
    whole = plan(packaged_personas())
    assert {persona for persona, _ in whole[:count]} == set(packaged_personas())
    early, all_ = (Counter(probe.kind for _, probe in part) for part in (whole[:count], whole))
    for kind in ProbeKind:
        assert early[kind] == pytest.approx(all_[kind] * count / len(whole), abs=1.5)


def test_a_persona_without_probes_gets_one_of_each_kind():
    asked = plan([Persona(name="Alexa", memory="A pilot.")])
    assert {probe.kind for _, probe in asked} == set(ProbeKind)
    assert (asked[0].probe.fact, asked[0].probe.decoy) == (
        "My name is Alexa.",
        "My name is Morgan.",
    )


def test_a_request_is_the_greeting_the_chat_and_the_question_under_a_fixed_seed():
    maren = packaged_personas()[0]
    probe = next(probe for probe in maren.probes if probe.id == "real-name")
    request = maren.request(probe)
    assert [(turn.sender, turn.message) for turn in request.chat_history] == [
        ("Maren", maren.greeting),
        ("User", probe.chat[0].user),
        ("Maren", probe.chat[0].bot),
        ("User", f"{probe.lead_in} {probe.question}"),
    ]
    assert (request.memory, request.prompt) == (maren.memory, maren.prompt)
    # Scores compare across processes and releases only while this stays the same.
    assert maren.request(maren.probes[0]).seed == 650121982
