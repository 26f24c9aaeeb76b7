"""Large judges behind servers that each refuse something else, and hide the reasoning elsewhere."""

from functools import partial

import pytest

from audition.errors import PlatformError
from audition.judges.endpoint import EndpointClient
from audition.judges.large_judge import LargeJudge
from audition.settings import gates
from tests.support.large_judge import (
    JudgeStandIn,
    completion,
    deepseek,
    literal,
    llama_cpp,
    mistral,
    openai,
    refusal,
    vllm,
)

TRUE = 'I answered "I fly."\nHypothesis: I fly.'
FALSE = 'I answered "I fly."\nHypothesis: I cook.'
newer_openai = partial(openai, can_stop_reasoning=True)


def judged(server, url=None, questions=(TRUE, FALSE), **settings):
    """P(yes) for each question, how the version says it was sampled, and the last request."""
    with JudgeStandIn(server) as stand_in:
        endpoint = (gates.JudgeEndpoint if settings else gates.Endpoint)(
            **stand_in.settings, **settings
        )
        client = EndpointClient(endpoint, "large_judge", sleep=lambda _: None)
        judge = LargeJudge(endpoint.model_copy(update={"url": url or endpoint.url}), client)
        yeses = [each and round(each[0], 3) for each in judge.weigh(questions, ("yes", "no"))]
    sent = {
        key: each for key, each in stand_in.bodies[-1].items() if key not in ("model", "messages")
    }
    return yeses, judge.name.partition("+")[2], sent


@pytest.mark.parametrize(
    ("server", "yes", "version", "refused"),
    [
        (literal, 1, "temperature-0+logprobs-none", []),
        (openai, 1, "temperature-default+logprobs-none+reasoning-low", ["temperature", "logprobs"]),
        (newer_openai, 0.8, "temperature-0+logprobs-5+reasoning-none", []),
        (vllm, 0.8, "temperature-0+logprobs-20+reasoning-low", []),
        (partial(vllm, parser=False), 0.8, "temperature-0+logprobs-20+reasoning-low", []),
        (partial(vllm, context=4096), 0.8, "temperature-0+logprobs-20+reasoning-low", ["a limit"]),
        (llama_cpp, 0.8, "temperature-0+logprobs-20+reasoning-low", []),
        (mistral, 1, "temperature-0+logprobs-none+reasoning-default", ["reasoning_e", "logprobs"]),
        (deepseek, 1, "temperature-0+logprobs-none+reasoning-low", ["logprobs"]),
    ],
)
def test_each_server_judges_and_the_version_says_how(server, yes, version, refused, caplog):
    yeses, sampled, sent = judged(server)
    assert (yeses, sampled) == (pytest.approx([yes, 1 - yes]), version)
    assert sent.get("temperature") == (None if "temperature" in refused else 0)
    assert len(caplog.messages) == len(refused)
    for name, line in zip(refused, caplog.messages, strict=True):
        assert f"refuses {name}" in line


@pytest.mark.parametrize("name", ["temperature", "max_tokens", "logprobs"])
def test_a_refusal_that_names_nothing_costs_only_that_option(name):
    *_, sent = judged(lambda body: refusal("Bad request") if name in body else literal(body))
    limit = "max_completion_tokens" if name == "max_tokens" else "max_tokens"
    usual = {"temperature": 0, "logprobs": True, "top_logprobs": 20, limit: 8}
    assert sent == {key: value for key, value in usual.items() if not key.endswith(name)}


def test_a_temperature_that_is_known_to_be_ignored_is_not_claimed(caplog):
    # Only the judge is given this address. Its client talks to the stand-in.
    _, sampled, _ = judged(deepseek, url="https://api.deepseek.com/v1")
    assert sampled.startswith("temperature-default+")
    assert "ignores temperature" in caplog.text


def test_the_operators_effort_and_limit_are_sent_and_recorded():
    _, sampled, sent = judged(newer_openai, reasoning_effort="high", max_completion_tokens=500)
    assert sent == {"reasoning_effort": "high", "max_completion_tokens": 500}
    assert sampled == "temperature-default+logprobs-none+reasoning-high+tokens-500"


def test_an_effort_that_is_refused_is_not_recorded(caplog):
    _, sampled, _ = judged(mistral, reasoning_effort="high")
    assert sampled.endswith("+reasoning-default")
    assert "refuses reasoning_effort" in caplog.text


@pytest.mark.parametrize("server", [openai, vllm, mistral, deepseek])
def test_a_limit_that_reasoning_uses_up_is_named(server):
    with pytest.raises(PlatformError, match=r"Raise large_judge\.max_completion_tokens"):
        judged(server, max_completion_tokens=16)


def test_a_model_that_reasons_only_on_hard_questions_is_given_room():
    def adaptive(body):
        return literal(body) if "Is water wet?" in str(body) else vllm(body)

    assert judged(adaptive)[0] == [0.8, 0.2]


def test_a_question_that_leaves_no_room_for_the_limit_goes_without():
    assert judged(partial(vllm, context=16_484), questions=["Well, " * 99 + TRUE])[0] == [0.8]


def test_a_thought_that_never_ends_is_no_answer(caplog):
    def endless(body):
        cut_off = 200, completion("Yes, or so it seems, but", finish_reason="length")
        return cut_off if "cook" in str(body) else vllm(body, parser=False)

    assert judged(endless)[0] == [0.8, None]
    assert "spent all its tokens on reasoning" in caplog.text
