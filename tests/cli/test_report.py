"""`audition report`, on the server and as a gateway's client."""

import re

import pytest
from sqlalchemy import select, update

from audition import Client, InputError
from audition.arena.usage import note_request
from audition.registry import open_registry, submissions
from audition.registry.arena_tables import Entry, Reply, Suspect
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.live import Measure
from audition.schemas.status import Status
from audition.settings import Settings
from tests.support.arena import ArenaBuilder, prediction, score_of
from tests.support.gateway import Gateway
from tests.support.live import add_live_users

MARKUP = "<script>alert(1)</script><img src=x>"
CHAT = ChatRequest(user_name="Wilhelmina", chat_history=[Turn(sender="Wilhelmina", message=MARKUP)])


@pytest.fixture
def arena():
    return ArenaBuilder(open_registry(Settings()))


@pytest.fixture
def ids(arena):
    """The baseline, one that beats it, and one that has had two battles."""
    base = arena.admit("base", owner="boss", baseline=True, formatter="vicuna")
    good = arena.admit("good", owner="ada", model_name=MARKUP)
    new = arena.admit("new", owner="bob")
    arena.set_private(good, False)
    arena.battle(good, base, "left", 14, texts=("Hello, Wilhelmina.", "No."), chat=CHAT)
    arena.battle(base, good, "right", 14, texts=("No.", "A shared reply."), share=True)
    arena.battle(base, good, "left", texts=("Better.", "Not shared."), chat=CHAT)
    arena.battle(good, base, "tie")
    arena.battle(new, base, "left")
    arena.battle(new, base, "right")
    arena.battle(new, good, "left")
    return base, good, new


def move(arena, id_, *statuses):
    with arena.registry.write() as session:
        for status in statuses:
            submissions.move(session, submissions.get(session, id_), status, "a test")


def test_with_no_data_it_is_undecided(run, arena):
    assert "not even a baseline" in run("report").stdout
    first = arena.admit("first")
    found = run.json("report")
    assert found["summary"].endswith(f"no contestant to set against the baseline {first}.")
    assert "No baseline is pinned" in found["notes"][0]
    second = arena.admit("second")
    said = run("report", "--require-better", second, expect=3).stdout
    assert re.match(rf"Undecided: {second} has not met .* about \d+ more battles", said)


def test_the_winner_is_named_with_its_figures(run, arena, ids):
    base, good, new = ids
    arena.judge(good, stay_in_character=score_of([7, 9]), safety=score_of([1]))
    with arena.registry.write() as session:
        note_request(session, good, 2, prediction("a"), cost=0.003)
    found = run.json("report")
    assert (found["decision"], found["winner"], found["tried"]) == ("ship", good, 2)
    winner, other = found["contestants"]
    assert winner["battles"] == {"won": 28, "tied": 1, "lost": 1, "voters": 30}
    assert 0.5 < winner["win_rate"]["low"] < winner["win_rate"]["value"] == pytest.approx(0.95)
    assert [(gate["value"], gate["passed"]) for gate in winner["gates"]] == [(8, True), (1, True)]
    assert (winner["traffic"]["p50"], winner["traffic"]["cost_per_1000"]) == (2, 3)
    assert [each["won"] for each in winner["examples"]] == [True, True, False]
    assert (other["submission_id"], other["result"]) == (new, "undecided")
    assert other["battles_needed"] > 100
    shown = run("report", "--require-better", good).stdout
    assert shown.startswith(f"Ship {good}: it beats the baseline {base} in battles")
    assert f"audition serve {good}/submission.json" in shown
    for id_, why in ((new, "is not shown to beat"), (base, "is the baseline")):
        assert why in run("report", "--require-better", id_, expect=3).stderr
    for id_, why in (("nobody_v1", "no submission"), ("", "it is empty")):
        with pytest.raises(InputError, match=why):
            run("report", "--require-better", id_)


def test_every_contestant_counts_whether_or_not_it_is_named_or_still_there(run, arena, ids):
    _, good, new = ids
    before = run.json("report", good)
    assert before["contestants"] == run.json("report")["contestants"][:1]
    for _ in range(22):
        arena.deactivate(last := arena.admit("tried"))
    after = run.json("report", good)
    assert after["tried"] == 24
    assert after["contestants"][0]["win_rate"]["low"] < before["contestants"][0]["win_rate"]["low"]
    assert run.json("report", new)["decision"] == "undecided"
    everyone = run.json("report", "--require-better", last, expect=3)
    assert (len(everyone["contestants"]), everyone["unlisted"]) == (21, 3)


def test_one_voter_decides_nothing_unless_the_settings_say_so(run, arena, monkeypatch):
    base, liked = arena.admit("base"), arena.admit("liked")
    arena.battle(liked, base, "left", 40, voter="fan")
    found = run.json("report")
    assert found["decision"] == "undecided"
    assert "from only 1 voter: set `report.independent_votes`" in found["summary"]
    monkeypatch.setenv("AUDITION_REPORT__INDEPENDENT_VOTES", "true")
    assert run.json("report")["winner"] == liked
    with arena.registry.write() as session:
        lean = {"favours": True, "votes": 40, "score": 1, "expected": 0.5}
        session.add(Suspect(voter="fan", submission_id=liked, **lean))
    assert "1 voter flagged for rigging" in run("report").stdout
    arena.exclude("fan")
    assert "rigging" not in run("report").stdout
    (found,) = run.json("report")["contestants"]
    assert (found["win_rate"], found["examples"]) == (None, [])


def test_a_team_is_not_told_to_set_what_it_has_set(run, arena, monkeypatch):
    base, liked = arena.admit("base"), arena.admit("liked")
    for winner in ("left", "right"):
        arena.battle(liked, base, winner, 12, voter="fan")
    monkeypatch.setenv("AUDITION_REPORT__INDEPENDENT_VOTES", "true")
    shown = run("report").stdout
    assert "more battles to decide" in shown
    assert not re.search("set `report|new voters", shown)


def test_the_users_asked_for_allow_for_a_finding_of_no_gain(run, arena, monkeypatch):
    ids = arena.admit("base"), arena.admit("equal")
    add_live_users(arena, ids, 600, [2, 2, 14, 14])
    asked = run.json("report")["contestants"][0]["users_needed"]
    monkeypatch.setenv("AUDITION_REPORT__LEAST_GAIN", "0")
    assert 4 * asked < run.json("report")["contestants"][0]["users_needed"]


def test_the_voter_cap_applies(run, monkeypatch):
    for name, value in (("ARENA__VOTER_ALLOWANCE", "4"), ("REPORT__INDEPENDENT_VOTES", "true")):
        monkeypatch.setenv(f"AUDITION_{name}", value)
    arena = ArenaBuilder(open_registry(Settings()))
    base, liked = arena.admit("base"), arena.admit("liked")
    arena.battle(liked, base, "left", 30, voter="fan")
    arena.battle(liked, base, "right", 12)
    (found,) = run.json("report")["contestants"]
    assert found["win_rate"]["value"] == pytest.approx(0.25, abs=1e-4)


def test_a_lead_that_is_only_length_goes_with_the_style(run, arena):
    base, wordy = arena.admit("base"), arena.admit("wordy")
    long, short = "word " * 30, "word"
    arena.battle(wordy, base, "left", 25, texts=(long, short))
    arena.battle(base, wordy, "right", 25, texts=(short, long))
    arena.battle(wordy, base, "right", 8, texts=(short, long))
    for winner in ("left", "right"):  # at one length, they are even
        arena.battle(wordy, base, winner, 5, texts=("one", "two"))
    found = run.json("report")
    assert found["winner"] == wordy
    assert found["contestants"][0]["win_rate_without_style"]["value"] < 0.7
    assert "may be one of style" in found["notes"][-1]


def test_live_users_name_a_winner_and_only_an_admin_sees_their_figures(run, arena, tmp_path):
    base, good = arena.admit("base"), arena.admit("good", owner="ada")
    add_live_users(arena, (base, good), 300, [5, 15])
    shown = run("report", "--html", tmp_path / "report.html").stdout
    assert (
        f"Ship {good}: it beats the baseline {base} in conversation length (15.00 against" in shown
    )
    assert (tmp_path / "report.html").read_text().count("<svg") == len(Measure)
    with Gateway(Settings()) as gateway:
        found = gateway.call("ada", "GET", "/api/v1/report", 200).json()
    assert (found["winner"], found["contestants"][0]["live"]) == (good, None)
    assert "15.00" not in found["summary"]


def test_a_winner_that_is_torn_down_stands_and_an_improper_one_does_not(run, arena, ids):
    _, good, _ = ids
    arena.deactivate(good)
    move(arena, good, Status.TORNDOWN)
    found = run.json("report", "--require-better", good)
    assert f"{good} is torndown. Its results stand" in " ".join(found["notes"])
    assert "a/good@r" in found["contestants"][0]["takeaway"][0]["command"]
    with arena.registry.write() as session:
        session.scalar(select(Entry).filter_by(submission_id=good)).proven_improper = True
    found = run.json("report", "--require-better", good, expect=3)
    assert (found["winner"], found["contestants"][0]["takeaway"]) == (None, [])
    assert "must not be shipped: it is proven improper" in found["notes"][0]


def test_a_winner_that_has_since_failed_the_gates_is_not_shipped(run, arena, ids):
    _, good, _ = ids
    move(arena, good, Status.REJECTED)
    assert "the gates rejected it" in run("report", "--require-better", good, expect=3).stderr
    move(arena, good, Status.DEPLOYED, Status.INACTIVE)
    run("report", "--require-better", good)
    arena.judge(good, stay_in_character=score_of([1]))
    assert "do not pass the gates" in run("report", "--require-better", good, expect=3).stderr


def test_the_page_is_one_file_in_which_users_text_is_text(run, arena, ids, tmp_path):
    file = tmp_path / "new/report.html"
    assert run.json("report", "--html", file)["winner"] == ids[1]
    page = file.read_text()
    assert page.count("<svg") == 2
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r"<script|<img|<link|href=|url\(|Wilhelmina", page)
    with pytest.raises(InputError, match="not a plain file"):
        run("report", "--html", tmp_path)
    with arena.registry.write() as session:
        session.execute(update(Reply).values(erased=True))
    assert run.json("report")["contestants"][0]["examples"] == []


def test_a_client_is_shown_what_its_key_may_see(run, arena, ids, tmp_path):
    base, good, new = ids
    arena.judge(base, stay_in_character=score_of([7]))
    with Gateway(Settings()) as gateway:
        ada = {"AUDITION_URL": gateway.url, "AUDITION_KEY": gateway.key("ada")}
        ada["AUDITION_HOME"] = str(tmp_path / "laptop")
        found = run.json("report", "--require-better", good, env=ada)
        (own,) = found["contestants"]
        assert {each["reply"] for each in own["examples"]} == {"A shared reply."}
        assert (found["tried"], found["baseline"]["gates"]) == (2, [])
        assert run.json("report", base, good, env=ada)["winner"] == good
        for arguments in ([new], ["--require-better", new]):
            with pytest.raises(InputError, match="another developer's"):
                run("report", *arguments, env=ada)
        with Client(gateway.url, gateway.key("boss", "admin")) as client:
            report = client.report(html=tmp_path / "report.html")
        assert report.shows_better(good)
        assert report.model_dump(mode="json")["contestants"] == run.json("report")["contestants"]
        assert report.summary in (tmp_path / "report.html").read_text()
        assert report.summary in gateway.call("boss", "GET", "/api/v1/report.html", 200).text
