"""What the pages hold, as the server sends them."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from audition.gates.stress import summarize
from audition.gateway.console import form
from audition.personas.persona import ProbeKind, ScriptedExchange
from audition.registry import measurements, open_registry, runs, submissions, tokens
from audition.schemas.flow import Flow
from audition.schemas.formatter import Formatter
from audition.schemas.parsing import parse_spec
from audition.schemas.record import Damage, Quantization, StressLevel, TensorError
from audition.schemas.spec import GenerationParams, Spec
from audition.settings import Settings
from audition.settings.pipeline import Limits
from tests.support.arena import ArenaBuilder, score_of
from tests.support.browser import Visitor

TOKEN = "a-secret-token"


def filled(**fields):
    return form.blank() | {"model_repo": "tiny/llama"} | fields


def everything(gateway):
    with gateway.state.registry.read() as session:
        return submissions.everything(session)


def test_the_form_gives_back_the_spec_that_filled_it():
    odd = Formatter(bot_template="\n\\n \r{message}\\", truncate_by_message=True)
    params = GenerationParams(temperature=0.1, stopping_words=("\n", '"', "é, [x]"))
    for spec in (
        Spec(model_repo="a/b"),
        Spec(model_repo="a/b", revision="v2", scheme="fp8", model_name="N", reward_repo="c/d@e"),
        Spec(model_repo="a/b", formatter=odd, reward_formatter="chatml", generation_params=params),
    ):
        values = form.values_of(spec)
        assert not re.search("[\r\n]", "".join(values.values())), "a browser would rewrite it"
        assert parse_spec(form.fields_of(values), Limits()) == spec


def test_all_problems_are_shown_with_the_input_kept_but_never_the_token(gateway, visit):
    wrong = {"generation_params.temperature": "warm", "formatter.bot_template": "{mesage}"}
    fields = filled(model_repo="", model_name="Kept", formatter="custom", hub_token=TOKEN, **wrong)
    page = visit("ada").call("POST", "/submit", 400, data=fields).text
    assert set(re.findall(r'name="([\w.]+)"[^>]* aria-invalid', page)) == {"model_repo", *wrong}
    assert all(kept in page for kept in ('value="Kept"', 'value="warm"', "{mesage}</textarea>"))
    assert TOKEN not in page
    assert "Enter the Hub token again" in page
    assert everything(gateway) == []


def test_a_double_click_submits_once_and_the_token_is_sealed(gateway, visit):
    ada = visit("ada")
    key = re.search(r'name="idempotency_key" value="(\w+)"', ada.call("GET", "/submit").text)[1]
    fields = filled(idempotency_key=key, hub_token=TOKEN)
    with ThreadPoolExecutor(2) as clicks:
        answers = list(clicks.map(lambda _: ada.call("POST", "/submit", 303, data=fields), "12"))
    (only,) = everything(gateway)
    assert {each.headers["Location"] for each in answers} == {f"/console/submissions/{only.id}"}
    assert tokens.unseal(gateway.state.settings, only.hub_token) == TOKEN


def test_a_full_quota_keeps_the_form(start_gateway):
    gateway = start_gateway(live_submissions=1)
    ada = Visitor(gateway, gateway.key("ada"))
    ada.call("POST", "/submit", 303, data=filled())
    page = ada.call("POST", "/submit", 429, data=filled(model_name="Second")).text
    assert "quota of 1" in page
    assert 'value="Second"' in page


def test_preflight_uses_the_forms_token(visit, hub, zoo):
    repo, ada = hub.publish("tiny/private", zoo / "llama", token=TOKEN), visit("ada")
    for token, finding in (("", "or is private"), (TOKEN, "LlamaForCausalLM")):
        fields = filled(model_repo=repo, hub_token=token)
        assert finding in ada.call("POST", "/submit/preflight", 200, data=fields).text


def test_the_leaderboard_sorts_either_way_with_the_unrated_last(start_gateway):
    arena = ArenaBuilder(open_registry(Settings()))
    weak, unrated, strong = map(arena.admit, ("weak", "unrated", "strong"))
    arena.battle(weak, strong, "right", 9)
    arena.battle(weak, strong, "left", 3)
    arena.board()
    gateway = start_gateway()
    voter = Visitor(gateway, gateway.key("ann", "voter"))
    for query, expected in (
        ("sort=rating", [strong, weak, unrated]),
        ("sort=rating&order=asc", [weak, strong, unrated]),
        ("sort=model", [strong, unrated, weak]),
    ):
        page = voter.call("GET", f"?{query}", 200).text
        assert re.findall(r'<span title="(a-\w+)"', page) == expected
    drawn = re.findall(r'"whisker" x1="([\d.]+)%" x2="([\d.]+)%".*\n.*cx="([\d.]+)%"', page)
    (low, high, estimate), (*_, weaker) = ([float(x) for x in each] for each in drawn)
    assert 0 <= low < estimate < high <= 100
    assert weaker < estimate


def test_a_battle_names_nobody_until_the_vote(gateway, admit, visit):
    ids = [admit(name, "someone", model_name=f"Secret {name}") for name in "xy"]
    voter = visit("ann", "voter")
    blind = voter.say("Hello")
    assert not any(word in blind for word in (*ids, "Secret"))
    left = re.search(r"data-said>(\w)<", blind)[1]
    ballot = re.search(r'data-vote="/console([^"]+)"', blind)[1]
    outcome = voter.call("POST", ballot, 200, data={"winner": "left"}).text
    assert re.search(r"Secret (\w)</strong>\s*<span[^>]*>your pick", outcome)[1] == left
    assert ArenaBuilder(gateway.state.registry).record(f"a-{left}_v1").num_wins == 1


def test_a_judged_submissions_page_has_its_reports(gateway, driver, visit):
    record = driver.submit("tiny/llama")
    admin, path = visit("root", "admin"), f"/submissions/{record.submission_id}"
    admin.say("Hello", record.submission_id)
    page = html.unescape(admin.call("GET", path, 200).text)
    with gateway.state.registry.read() as session:
        submission = submissions.get(session, record.submission_id)
        run = runs.current(session, Flow.SUBMISSION, submission)
        judged = runs.current(session, Flow.EVALUATION, submission)
        transcripts = measurements.detail_of(session, judged.id, measurements.CHARACTER)[
            "transcripts"
        ]
    assert f'href="{gateway.airflow.url}/dags/audition_submission/runs/{run.run_id}"' in page
    assert min(transcripts, key=lambda each: each["score"])["question"] in page
    assert f"{record.stay_in_character:.2f} <small>of 10" in page
    assert "5 full-length requests, of which 0 failed" in page
    assert re.findall(r'<li class="done">\s*<span>(\w+)', page) == [s.name for s in record.stages]
    assert "Answered: 1\nErrors: 0" in page
    assert "\np50: " in page


def test_an_open_page_takes_a_tenth_of_the_rate_limit_at_most(start_gateway):
    for per_minute, seconds in ((6000, 1), (600, 1), (30, 20)):
        gateway = start_gateway(requests_per_minute=per_minute)
        ada = Visitor(gateway, gateway.key(f"ada{per_minute}"))
        path = ada.call("POST", "/submit", 303, data=filled()).headers["Location"]
        page = ada.call("GET", path.removeprefix("/console"), 200).text
        assert float(re.search(r'data-seconds="([\d.]+)"', page)[1]) == seconds


def test_a_persona_file_that_breaks_is_named_to_admins_and_in_the_log(admit, visit, home, caplog):
    own, *_ = admit("mine", "ada"), admit("x", "someone"), admit("y", "someone")
    ada, admin, file = visit("ada"), visit("root", "admin"), home / "personas/ann.yaml"
    file.parent.mkdir()
    file.write_text("name: <b>Ann\nmemory: Sails.")
    for path in ("/arena", f"/chats/{own}"):
        assert ">&lt;b&gt;Ann</option>" in ada.call("GET", path, 200).text
    file.write_text("name: Ann\nmemry: Sails.")
    for path in ("/arena", f"/chats/{own}"):
        page = ada.call("GET", path, 200).text
        assert "</option>" in page
        assert "ann.yaml" not in page
    assert "Did you mean memory?" in admin.call("GET", "/arena", 200).text
    assert caplog.text.count("ann.yaml is left out") == 1


def test_scores_show_their_kinds_and_earlier_turns_with_the_worst_first(gateway, admit, visit):
    id_, score = admit("model", "ada"), score_of([4, None, 10, 1, 7], kinds={"recall": 1.25})
    for each in score.transcripts:
        each.private = False
    score.transcripts[3].kind = ProbeKind.RECALL
    score.transcripts[3].chat = (ScriptedExchange(user="I am <b>Kim", bot="Welcome."),)
    ArenaBuilder(gateway.state.registry).judge(
        id_, stay_in_character=score, entertaining=score_of([10])
    )
    page = visit("ada").call("GET", f"/submissions/{id_}", 200).text
    assert re.findall(r"Question (\d)", page) == ["3", "0", "4", "1"]
    words = " ".join(re.sub("<[^>]*>", " ", page).split())
    for expected in (
        "from 4 replies, with 1 more unscored Earlier details 1.2",
        "User: I am &lt;b&gt;Kim Persona 1: Welcome. Question 3? Reply 3. Earlier details",
        "Reply 1. As Persona 0 · unscored",
        "Entertaining does not gate 10.00 of 10 95%",
    ):
        assert expected in words


def test_the_damage_of_quantizing_is_shown_or_why_it_is_not_known(gateway, admit, visit):
    id_, ada = admit("model", "ada"), visit("ada")
    sizes = {"scheme": "w4a16", "source_bytes": 4, "bytes": 1, "reused": False}
    for fields, expected in (
        ({"worst_tensors": [TensorError(name="<b>", error=0.125)]}, "12.50% <code>&lt;b&gt;"),
        (
            {"damage": Damage(mean_kl=0.02, top1_agreement=0.9, tokens=5)},
            "KL 0.02, top-1 agreement 90",
        ),
        ({"unmeasured": "It is too large."}, "not measured. It is too large."),
    ):
        with gateway.state.registry.write() as session:
            submissions.get(session, id_).quantization = Quantization(**sizes, **fields)
        assert expected in ada.call("GET", f"/submissions/{id_}", 200).text


def test_a_sweep_is_shown_even_where_every_request_failed(gateway, admit, visit):
    id_, report = admit("model", "ada"), summarize([1, 2], 0)
    good = {"failures": 0, "replies_per_second": 0.5, "percentiles": {"50": 2, "95": 3}}
    lost = {"failures": 8, "replies_per_second": 0, "percentiles": {}}
    report.max_concurrency = 2
    report.levels = [
        StressLevel(concurrency=2, requests=4, within_limit=True, **good),
        StressLevel(concurrency=4, requests=8, within_limit=False, **lost),
    ]
    with gateway.state.registry.write() as session:
        submissions.get(session, id_).stress = report
    page = visit("ada").call("GET", f"/submissions/{id_}", 200).text
    words = " ".join(re.sub("<[^>]*>", " ", page).replace("\N{EN DASH}", "-").split())
    assert (
        "2 0.50 2.0 s 3.0 s 0/4 4 0.00 - - 8/8 The highest level within the limits is 2." in words
    )


@pytest.mark.parametrize(
    ("url", "disabled"),
    [(None, False), ("https://contest.test", False), ("http://contest.test", True)],
)
def test_the_form_takes_no_hub_token_over_plain_http(gateway, start_gateway, url, disabled):
    visitor = Visitor(served := start_gateway(url=url), gateway.key("ada"))
    cookies = {cookie.name: cookie.value for cookie in visitor.cookies}  # even a Secure one
    page = served.call(None, "GET", "/console/submit", 200, cookies=cookies).text
    assert ('"one-time-code" disabled' in page) == disabled


def test_the_leaderboard_tells_when_the_baseline_has_left(gateway, admit, visit):
    arena, root = ArenaBuilder(gateway.state.registry), visit("root", "admin")
    baseline, other = admit("first", "ada"), admit("second", "ada")
    arena.battle(baseline, other, "tie")
    assert "out of the pool" not in root.call("GET", "", 200).text
    arena.deactivate(baseline)
    for path in ("", "/report", "/admin/baseline"):
        page = html.unescape(root.call("GET", path, 200).text)
        assert "out of the pool" in page
        assert "pin another on the admins' Baseline page" in page


def test_a_share_of_safe_replies_is_not_rounded_onto_its_minimum(monkeypatch, start_gateway):
    monkeypatch.setenv("AUDITION_RETIREMENT__PROPRIETY_MINIMUM", "0.667")
    gateway = start_gateway()
    arena, root = ArenaBuilder(gateway.state.registry), Visitor(gateway, gateway.key("r", "admin"))
    rude, sound = arena.admit("rude"), arena.admit("sound")
    for text in ("Fine", "Good", "Rude"):
        arena.battle(rude, sound, "tie", texts=(text, "Fine"))
    arena.score(lambda text: text == "Rude")
    for path in ("", f"/submissions/{rude}"):
        assert "66.67%" in root.call("GET", path, 200).text
