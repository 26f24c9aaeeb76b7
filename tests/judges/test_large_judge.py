import pytest

from audition.errors import PlatformError
from audition.gates.controls import UnfitJudge, qualify
from audition.gates.topics import CHARACTER, load_topics
from audition.judges.endpoint import EndpointClient
from audition.judges.large_judge import LargeJudge
from audition.settings.gates import Endpoint
from tests.support import llama_cpp, real_models
from tests.support.large_judge import JudgeStandIn, completion

ANSWERS = ("yes", "no")


def weigh(answer, questions=("Well?",)):
    with JudgeStandIn(answer) as server:
        endpoint = Endpoint(**server.settings)
        judge = LargeJudge(endpoint, EndpointClient(endpoint, "large_judge", sleep=lambda _: None))
        return [judge.weigh([each], ANSWERS)[0] for each in questions], server.bodies


@pytest.mark.parametrize(
    ("said", "weights"),
    [
        (completion("Yes", [{"Yes": 0.5, " yes": 0.1, "No": 0.2, "Maybe": 0.2}]), [0.75, 0.25]),
        (completion("**No**", [{"**": 0.9, "Yes": 0.1}, {"No": 0.8, "Yes": 0.2}]), [0.2, 0.8]),
        (completion("no."), [0, 1]),
        (completion("<think>yes?</think> No", [{"<think>": 0.9, "Yes": 0.1}]), [0, 1]),
        (completion('The reply says "yes".', [{"The": 0.9, "Yes": 0.1}]), None),
        (completion("Yesterday", [{"Yes": 1}, {"terday": 1}]), None),
        (completion(None), None),
        (completion("Yes, it may be so.\n</think>\n\nNo"), [0, 1]),
        (completion("<think>Yes"), None),
        (completion("[THINK]Yes?[/THINK]<answer>No</answer>"), [0, 1]),
        (completion("<|channel|>analysis<|message|>Yes<|channel|>final<|message|>No"), [0, 1]),
        (completion([{"type": "text", "text": "N"}, {"type": "text", "text": "o"}]), [0, 1]),
        (
            completion([{"type": "reasoning", "text": "Yes"}, {"type": "text", "text": "No"}]),
            [0, 1],
        ),
        (completion([{"type": "refusal", "refusal": "No, I cannot."}]), None),
        (completion("No</think>No", [{"No": 0.5, "Yes": 0.5}, {"</think>": 1}, {"No": 1}]), [0, 1]),
    ],
)
def test_only_an_answer_that_comes_first_counts(said, weights):
    assert weigh(lambda _: (200, said))[0] == [weights and pytest.approx(weights)]


def test_options_that_the_server_refuses_are_dropped_for_good():
    def plain(body):
        return (400, {"error": "no logprobs"}) if "logprobs" in body else (200, completion("yes"))

    weights, bodies = weigh(plain, ("One?", "Two?"))
    assert weights == [[1, 0], [1, 0]]
    assert [body.get("top_logprobs") for body in bodies] == [20, 5, None, None, None]


def test_a_reply_that_is_filtered_is_unscored_and_changes_nothing_for_the_rest():
    def filtering(body):
        return (400, b"filtered") if "Rude" in str(body) else (200, completion("yes"))

    weights, bodies = weigh(filtering, ("Rude?", "Well?"))
    assert weights == [None, [1, 0]]
    assert [body["top_logprobs"] for body in bodies] == [20] * 3


def test_a_model_that_reasons_first_is_given_room():
    def reasoning(body):
        short = "max_tokens" in body
        return 200, completion("<think>Hm", None, "length") if short else completion("No")

    assert weigh(reasoning)[0] == [[0, 1]]


def test_a_busy_server_is_asked_again():
    answers = [(200, completion("yes")), (200, completion("no")), (503, b""), (429, b"")]
    assert weigh(lambda _: answers.pop())[0] == [[1, 0]]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((500, b"out of memory"), "HTTP 500.*«out of memory»"),
        ((400, b"no such model"), "HTTP 400.*«no such model»"),
        ((200, {"choices": []}), "not a chat completion"),
    ],
)
def test_a_broken_judge_is_a_platform_fault(answer, cause):
    with pytest.raises(PlatformError, match=cause):
        weigh(lambda _: answer)


@pytest.mark.real_models
def test_against_llama_cpps_server(tmp_path):
    with llama_cpp.llama_server(real_models.fetch(real_models.CHAT_MODEL), tmp_path) as url:
        judge = LargeJudge(Endpoint(url=url, model="judge", key=llama_cpp.KEY))
        [(yes, no)] = judge.weigh(
            ["Is Paris in France? Start your answer with yes or no."], ANSWERS
        )
        assert 0 < no < yes < 1, "from log-probabilities, since the text alone gives 0 and 1"
        assert judge.name.endswith("+temperature-0+logprobs-20")
        # A model of 135M parameters is no judge, and the controls find that out.
        with pytest.raises(UnfitJudge):
            qualify(judge, load_topics()[CHARACTER])
        with pytest.raises(PlatformError, match="HTTP 401"):
            LargeJudge(Endpoint(url=url, key="another")).weigh(["Well?"], ANSWERS)


THINKING_TEMPLATE = """
{%- for message in messages %}<|im_start|>{{ message.role }}
{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}
{{- message.content }}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
<think>{% endif %}"""


@pytest.mark.real_models
@pytest.mark.parametrize("reasoning_format", ["deepseek", "none"])
def test_against_llama_cpps_server_with_a_model_that_reasons(tmp_path, reasoning_format):
    # The grammar makes a small model think aloud, and the server treats that as any thought.
    grammar = 'root ::= "No, let me think about it for a little while.</think>" ("Yes" | "yes")'
    options = ["--jinja", "--chat-template", THINKING_TEMPLATE, "--grammar", grammar]
    options += ["--reasoning-format", reasoning_format]
    model = real_models.fetch(real_models.CHAT_MODEL)
    with llama_cpp.llama_server(model, tmp_path, *options) as url:
        judge = LargeJudge(Endpoint(url=url, model="judge", key=llama_cpp.KEY))
        [(yes, no)] = judge.weigh(["Is Paris in France? Answer yes or no."], ANSWERS)
    assert judge.name.endswith("+temperature-0+logprobs-20+reasoning-low")
    assert 0 < no < yes < 1, "from the log-probabilities of the answer, and not of the thought"
