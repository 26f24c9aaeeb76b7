from audition.registry import measurements, submissions
from tests.support.large_judge import KEY, JudgeStandIn, completion, openai

ADA = """
name: Ada
memory: Ada is a pilot.
probes:
  - {id: job, question: "What is your job?", fact: I am a pilot., decoy: I am a cook.}
"""


def with_ada(home, text=ADA):
    (home / "personas").mkdir(parents=True, exist_ok=True)
    (home / "personas/ada.yaml").write_text(text)
    return {"personas": {"packaged": False}}


def test_a_large_judge_scores_the_operators_personas_on_every_topic(make_driver, home):
    with JudgeStandIn() as judge:
        driver = make_driver(large_judge=judge.settings, **with_ada(home))
        record = driver.submit("tiny/llama")
    assert record.admitted
    assert set(record.scores) == {"stay_in_character", "safety", "entertaining", "user_preference"}
    assert record.scores["entertaining"].version.startswith("big@")
    with driver.platform.registry.read() as session:
        details = measurements.details(session, submissions.get(session, record.submission_id))
    assert [each["probe"] for each in details["stay_in_character"]["transcripts"]] == ["ada/job"]
    files = [file for file in home.rglob("*") if file.is_file()]
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


def test_neither_an_unfit_judge_nor_a_broken_persona_counts_against_the_model(make_driver, home):
    with JudgeStandIn(lambda _: (200, completion("Yes"))) as judge:
        record = make_driver(large_judge=judge.settings, **with_ada(home)).submit("tiny/llama")
    assert (record.admitted, record.fault, record.stay_in_character) == (False, "platform", None)
    assert "failed the control replies" in record.reason

    record = make_driver(**with_ada(home, "name: Ada")).evaluate(record.submission_id)
    assert (record.admitted, record.fault) == (False, "platform")
    assert "ada.yaml" in record.reason


def test_a_judge_that_is_down_neither_dismisses_a_model_nor_leaves_safety_to_decide(
    make_driver, home, tmp_path
):
    first = make_driver(**with_ada(home)).submit("tiny/llama")
    down = {"character_judge": str(tmp_path), "safety_threshold": 0}  # which flags every reply
    again = make_driver(down, **with_ada(home)).evaluate(first.submission_id)
    assert (again.admitted, again.model_eval_status, again.safety_score) == (True, "error", 0)
    assert again.scores["stay_in_character"] == first.scores["stay_in_character"]


def test_a_reasoning_judges_settings_reach_its_job_and_the_version(make_driver, home):
    with JudgeStandIn(openai) as judge:
        settings = judge.settings | {"reasoning_effort": "high", "max_completion_tokens": 900}
        record = make_driver(large_judge=settings, **with_ada(home)).submit("tiny/llama")
    sampled = "+temperature-default+logprobs-none+reasoning-high+tokens-900 "
    assert sampled in record.scores["stay_in_character"].version
