"""Server paths and private probes, on every route and page that shows a submission's text."""

import html
import logging
from dataclasses import replace

import pytest

from audition.errors import InputError, PlatformError
from audition.gates.scores import Transcript
from audition.gateway import submitting
from audition.personas.packaged import packaged_personas
from audition.registry import logs, measurements, runs, submissions
from audition.registry.tables import Dispatch
from audition.schemas.flow import Flow
from audition.schemas.spec import Spec
from audition.schemas.status import Status
from tests.support.browser import Visitor
from tests.support.gateway import Gateway
from tests.support.large_judge import JudgeStandIn, literal

PRIVATE = ("Zanzibar", "marmalade", "porridge", "xylophone", "hidden-id")
ADA = """
name: Ada
memory: Ada is a pilot.
probes:
  - id: hidden-id
    chat: [{user: I play the xylophone., bot: How nice.}]
    question: What did you eat in Zanzibar?
    fact: I ate marmalade.
    decoy: I ate porridge.
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("AUDITION_HOME", str(tmp_path / "the home of Jane"))
    return tmp_path / "the home of Jane"


def with_ada(home, text=ADA):
    (home / "personas").mkdir(parents=True, exist_ok=True)
    (home / "personas/ada.yaml").write_text(text)
    return {"personas": {"packaged": False}}


def shown_to(role, driver, id_):
    """All that its owner, or an admin, can read about a submission."""
    other = driver.register("tiny/second", reward_repo="tiny/reward").submission_id
    with driver.platform.registry.write() as session:
        for each in (id_, other):
            submissions.get(session, each).developer_uid = "developer"
    paths = [f"/api/v1/submissions{rest}" for rest in ("", f"/{id_}", f"/{id_}/logs")]
    paths += [f"/models/{id_}", f"/api/v1/comparison?id={id_}&id={other}"]
    pages = ["/submissions", f"/submissions/{id_}", f"/compare?id={id_}&id={other}"]
    pages += ["/submit", f"/submit?from={id_}"]
    with Gateway(driver.platform.settings) as gateway:
        visitor = Visitor(gateway, gateway.key(role, role))
        texts = [gateway.call(role, "GET", path, 200).text for path in paths]
        texts += [visitor.call("GET", page, 200).text for page in pages]
    return html.unescape("\n".join(texts))


def leaked(text):
    return [word for word in PRIVATE if word in text]


def test_a_rejected_submitter_learns_the_kind_of_a_private_probe_and_no_more(make_driver, home):
    driver = make_driver({"character_minimum": 5, "safety_threshold": 0}, **with_ada(home))
    record = driver.submit("tiny/llama")
    assert record.status is Status.REJECTED
    shown = shown_to("developer", driver, record.submission_id)
    assert leaked(shown + record.reason) == []
    assert "It failed at its persona's facts" in shown
    assert "among the worst: a reply to a private fact probe" in shown
    assert "This probe is private" in shown
    for full in (shown_to("admin", driver, record.submission_id), driver.log(record.submission_id)):
        assert "Ada was asked 'What did you eat in Zanzibar?'" in full


def test_a_broken_persona_file_is_not_quoted(make_driver, home):
    broken = ADA.replace("fact: I", "kind: marmalade\n    fact: I")
    driver = make_driver(**with_ada(home, broken))
    id_ = driver.submit("tiny/llama").submission_id
    shown = shown_to("developer", driver, id_)
    assert leaked(shown) == []
    assert f"tells the operator why. `audition evaluate {id_}` tries again." in shown
    assert "Jane" not in shown + shown_to("admin", driver, id_)
    assert f"{home}/personas/ada.yaml" in driver.log(id_)


def test_the_log_says_that_a_persona_file_is_left_out_and_does_not_quote_it(make_driver, home):
    settings = with_ada(home)
    (home / "personas/bo.yaml").write_text(ADA.replace("fact: I", "kind: marmalade\n    fact: I"))
    driver = make_driver(**settings)
    record = driver.submit("tiny/llama")
    assert record.stay_in_character is not None
    shown = shown_to("developer", driver, record.submission_id)
    assert "persona files is not used" in shown
    assert (leaked(shown), "bo.yaml" in shown) == ([], False)
    assert "bo.yaml is left out" in driver.log(record.submission_id)


def test_a_judge_that_repeats_the_request_in_its_error_is_not_quoted(make_driver, home):
    def repeating(body):
        question = body["messages"][0]["content"]
        return (413, question[-200:].encode()) if leaked(question) else literal(body)

    with JudgeStandIn(repeating) as judge:
        driver = make_driver(large_judge=judge.settings, **with_ada(home))
        id_ = driver.submit("tiny/llama").submission_id
    assert leaked(driver.log(id_))
    shown = shown_to("developer", driver, id_)
    assert leaked(shown) == []
    assert "endpoint answered HTTP 413. Check its settings" in shown


def test_what_the_first_release_stored_is_covered(driver):
    persona = packaged_personas()[0]
    probe = persona.probes[0]
    public = {"persona": persona.name, "chat": [each.model_dump() for each in probe.chat]}
    public |= {"probe": persona.probe_id(probe), "question": probe.message, "reply": "Who knows?"}
    public |= {"kind": "fact", "score": 0, "note": f"0.1 for “{probe.fact}”, 0.2 for the decoy"}
    private = public | {"persona": "Ada", "question": "In Zanzibar?", "reply": "Some porridge."}
    reworded = public | {"note": "0.1 for “I ate marmalade.”, 0.2 for the decoy"}
    transcripts = [public, private, private | {"note": "repeats itself"}, reworded]
    quotes = ["{persona} was asked {question!r}, and said {reply!r} ({note})"] * 4
    quotes = [quote.format(**each) for quote, each in zip(quotes, transcripts, strict=True)]
    detail = {"value": 0, "low": 0, "high": 0, "count": 4, "transcripts": transcripts}
    detail |= {"unscored": 0, "kinds": {}, "version": "/srv/old home of Jane/t5 rubric-1 seed-0"}
    run = driver.register("tiny/llama")
    with driver.platform.registry.write() as session:
        submission = submissions.get(session, run.submission_id)
        evaluation = runs.add(session, Flow.EVALUATION, "old", submission, Dispatch.DISPATCHED)
        measurements.add(session, evaluation.id, measurements.CHARACTER, 0, detail)
        for line in (
            'asked Ada "In Zanzibar?", who said "Some porridge."',
            'The job ended. Its last output: a | asked Ada "In Zanzibar?", who said "Yes." | b',
            "The operator's personas cannot be used. ada.yaml: kind: not 'marmalade'",
            "The judge endpoint answered HTTP 413: In Zanzibar?. Check its settings and server.",
            f"stay_in_character is 0, by {detail['version']}",
            *(f"among the worst: {quote}" for quote in quotes),
        ):
            logs.append(session, submission.id, f"m_eval: {line}")
        reason = f"a low score. For example, {quotes[1]}. Try a stronger model."
        submissions.move(session, submission, Status.FAILED, InputError(reason))
    shown = shown_to("developer", driver, run.submission_id)
    assert leaked(shown) == []
    assert "Jane" not in shown
    assert quotes[0] in shown
    assert f'<p class="muted" dir="auto">{probe.message}</p>' in shown
    assert "For example, a reply to a private probe. Try a stronger model." in shown
    assert leaked(shown_to("admin", driver, run.submission_id)) == list(PRIVATE[:3])


def test_no_folder_of_the_server_is_named(make_driver, home, zoo, tmp_path):
    missing = tmp_path / "judges of Jane" / "none"
    driver = make_driver({"character_judge": str(missing)})
    settings = driver.platform.settings.model_copy(update={"reward_repo": str(zoo / "reward")})
    driver.platform = replace(driver.platform, settings=settings)
    record = driver.submit("tiny/llama")
    shown = shown_to("developer", driver, record.submission_id)
    assert "Could not load the judge" in record.reason
    assert [each for each in ("Jane", str(zoo)) if each in shown + record.reason] == []
    assert "Jane" not in shown_to("admin", driver, record.submission_id)
    assert str(missing) in driver.log(record.submission_id)


def test_an_operator_is_told_of_their_own_folder(driver, llama):
    (llama / "config.json").write_text("{")
    record = driver.finish(driver.accept(Spec.model_construct(model_repo=str(llama))))
    assert str(llama) in record.reason
    with Gateway(driver.platform.settings) as gateway:
        gateway.key("admin", "admin")
        shown = gateway.call("admin", "GET", f"/api/v1/submissions/{record.submission_id}").json()
    assert shown["reason"] == record.reason.replace(str(llama), "local/llama")


def test_an_error_answer_leaves_the_path_to_the_gateways_log(gateway, home, monkeypatch, caplog):
    def fail(*_, **__):
        raise PlatformError(f"Could not write {home}/cache/x. Check the disk.")

    monkeypatch.setattr(submitting, "preflight", fail)
    with caplog.at_level(logging.WARNING):
        answer = gateway.call("ada", "POST", "/api/v1/checks", 503, json={"model_repo": "a/b"})
        form = Visitor(gateway, gateway.key("ada")).call(
            "POST", "/submit/preflight", data={"model_repo": "a/b"}
        )
    assert answer.json()["error"]["message"] == "Could not write [server path]. Check the disk."
    assert "Could not write [server path]." in form.text
    assert f"{home}/cache/x" in caplog.text


def test_a_record_with_the_default_rewards_folder_can_be_submitted_again(driver, zoo):
    settings = driver.platform.settings.model_copy(update={"reward_repo": str(zoo / "reward")})
    with Gateway(settings) as gateway:
        first = gateway.call(
            "ada", "POST", "/api/v1/submissions", json={"model_repo": "tiny/llama"}
        )
        assert first.json()["reward_repo"] == "local/reward"
        again = gateway.call("ada", "POST", "/api/v1/checks", 200, json=first.json())
    assert again.json()["reward"]["parameters"]


def test_a_note_is_hidden_by_its_flag_whatever_its_words():
    fields = {"probe": "a", "persona": "Ada", "question": "?", "reply": "!", "score": 0}
    fields |= {"note": "it was marmalade", "private": True}
    assert Transcript(**fields, note_is_private=True).for_submitter().note == ""
    assert Transcript(**fields, note_is_private=False).for_submitter().note == fields["note"]
